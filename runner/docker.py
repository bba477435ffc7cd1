"""Runs each command in a fresh Docker container."""

import asyncio
import contextlib
import logging
import os
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from runner.command import ENVIRONMENT, LAUNCHER, Finished, Limits, Output, Unavailable, Walls

log = logging.getLogger(__name__)
_LABEL = "sayso.home"
_SOCKETS = ("/var/run/docker.sock", "~/.docker/run/docker.sock", "~/.colima/default/docker.sock")


class Docker:
    name = "docker"
    remedy = "install and start " + (
        "Docker Desktop or Colima" if sys.platform == "darwin" else "Docker"
    )

    def __init__(self, limits: Limits, image: str, owner: str, *, pull: bool) -> None:
        """Containers are labelled with `owner`, so that those of a killed daemon can be found."""
        self._limits = limits
        self._image = image
        self._owner = owner
        self._pull = pull
        self._api: Any = None

    async def prepare(self) -> None:
        # A pull takes minutes and cannot be interrupted, so it must not hold up our exit.
        loop = asyncio.get_running_loop()
        done = asyncio.Event()
        errors: list[Exception] = []

        def work() -> None:
            try:
                self._prepare()
            except Exception as error:
                errors.append(error)
            with contextlib.suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(done.set)

        threading.Thread(target=work, daemon=True).start()
        await done.wait()
        if errors:
            raise errors[0]

    async def run(self, command: str, walls: Walls) -> Finished:
        output = Output(self._limits)
        creating = asyncio.ensure_future(asyncio.to_thread(self._create, command, walls))
        try:
            container = await asyncio.shield(creating)
            async with asyncio.timeout(self._limits.seconds):
                return await asyncio.to_thread(self._follow, container, output)
        except TimeoutError:
            return Finished(output.text(), None, "time")
        finally:
            with contextlib.suppress(Unavailable, OSError):
                await asyncio.to_thread(self._api.remove_container, await creating, force=True)

    def _prepare(self) -> None:
        sockets = (path for name in _SOCKETS if (path := Path(name).expanduser()).exists())
        host = os.environ.get("DOCKER_HOST") or next((f"unix://{s}" for s in sockets), None)
        if not host:
            raise Unavailable("Docker is not running")
        import docker

        with _explained(f"Docker does not answer at {host}"):
            self._api = docker.from_env(environment={**os.environ, "DOCKER_HOST": host}).api
            ours = {"label": f"{_LABEL}={self._owner}"}
            for container in self._api.containers(all=True, filters=ours):
                with contextlib.suppress(docker.errors.APIError):  # It is already on its way out.
                    self._api.remove_container(container["Id"], force=True)
        with _explained(f"Docker cannot get the image {self._image}"):
            try:
                self._api.inspect_image(self._image)
            except docker.errors.ImageNotFound:
                if not self._pull:
                    raise Unavailable(
                        f"Docker lacks its image: docker pull {self._image}"
                    ) from None
                log.info("Pulling the sandbox image %s. Commands wait for it.", self._image)
                self._api.pull(self._image)
                self._api.inspect_image(self._image)

    def _create(self, command: str, walls: Walls) -> str:
        from docker.types import LogConfig, Mount

        limits = self._limits
        mounts = [Mount(str(path), str(path), type="bind") for path in walls.mounted()]
        for path in walls.masked():
            source = None if path.is_dir() else "/dev/null"
            mounts.append(Mount(str(path), source, "bind" if source else "tmpfs", read_only=True))
        with _explained("Docker cannot create a container"):
            host = self._api.create_host_config(
                mounts=mounts,
                tmpfs={"/tmp": f"exec,size={limits.memory_mb // 2}m"},
                read_only=True,
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                mem_limit=f"{limits.memory_mb}m",
                memswap_limit=f"{limits.memory_mb}m",
                pids_limit=limits.processes,
                log_config=LogConfig(type="none"),
            )
            created = self._api.create_container(
                self._image,
                entrypoint=["/bin/sh", "-c", LAUNCHER, "sh"],
                command=[command],
                user=f"{os.getuid()}:{os.getgid()}",
                working_dir=str(walls.workspace),
                environment=ENVIRONMENT,
                use_config_proxy=False,
                stdin_open=True,
                labels={_LABEL: self._owner},
                host_config=host,
            )
        return str(created["Id"])

    def _follow(self, container: str, output: Output) -> Finished:
        from docker.utils.socket import frames_iter

        with contextlib.ExitStack() as stack:
            with _explained("Docker cannot start a container"):
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                socket = self._api.attach_socket(container, streams)
                stack.callback(socket._response.close)  # Closing the socket would leave it open.
                self._api.start(container)
            for _, data in frames_iter(socket, tty=False):  # type: ignore[no-untyped-call]
                output.add(data)
                if output.flooded:
                    return Finished(output.text(), None, "output")
            code = self._api.wait(container)["StatusCode"]
        if code and self._api.inspect_container(container)["State"]["OOMKilled"]:
            return Finished(output.text(), None, "memory")
        return Finished(output.text(), code)


@contextlib.contextmanager
def _explained(failure: str) -> Iterator[None]:
    from docker.errors import DockerException

    try:
        yield
    except (DockerException, OSError) as error:
        detail = getattr(error, "explanation", None)
        if "Permission denied" in str(error):
            detail = "permission denied: add this user to the docker group"
        raise Unavailable(f"{failure} ({detail})" if detail else failure) from None
