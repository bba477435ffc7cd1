"""A private Docker engine with one tiny image, and no network at all."""

import contextlib
import io
import os
import shutil
import subprocess
import tarfile
import tempfile

from tests.harness.waiting import until

IMAGE = "sayso-test:busybox"
_OFF = ("iptables", "ip6tables", "ip-forward", "ip-masq")


def possible():
    return os.geteuid() == 0 and shutil.which("dockerd") and shutil.which("busybox")


@contextlib.asynccontextmanager
async def engine():
    """Yield the engine's address."""
    import docker

    folder = tempfile.mkdtemp(prefix="dockerd-")
    host = f"unix://{folder}/d.sock"
    command = ["dockerd", f"--host={host}", f"--pidfile={folder}/pid", "--bridge=none"]
    command += [f"--data-root={folder}/data", f"--exec-root={folder}/exec"]
    with open(f"{folder}/log", "w+") as log:
        process = subprocess.Popen([*command, *(f"--{x}=false" for x in _OFF)], stderr=log)

        def connected():
            assert process.poll() is None, (log.seek(0), log.read())
            with contextlib.suppress(docker.errors.DockerException):
                return docker.APIClient(host)

        try:
            with contextlib.closing(await until(connected)) as api:
                api.import_image_from_data(_busybox_root(), *IMAGE.split(":"))
            yield host
        finally:
            process.terminate()
            process.wait()
            shutil.rmtree(folder, ignore_errors=True)


def _busybox_root():
    program, data = shutil.which("busybox"), io.BytesIO()
    with tarfile.open(fileobj=data, mode="w", dereference=True) as tar:
        tar.add(program, "bin/busybox")
        for name in set(subprocess.check_output([program, "--list"], text=True).split()):
            if name != "busybox":
                link = tarfile.TarInfo(f"bin/{name}")
                link.type, link.linkname = tarfile.SYMTYPE, "busybox"
                tar.addfile(link)
    return data.getvalue()
