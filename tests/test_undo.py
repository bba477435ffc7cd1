"""Undo puts back what a turn changed, and nothing else."""

import os

import pytest

from tests.harness.model import call, say
from tests.harness.waiting import until

pytestmark = [pytest.mark.equipped, pytest.mark.usefixtures("bubblewrap")]


def picture(top):
    return {
        path: (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in top.rglob("*")
    }


async def test_undo_restores_every_kind_of_change(does, telegram, model, workspace):
    (workspace / "folder/empty").mkdir(parents=True)
    for name in (
        "edited",
        "deleted",
        "folder/inner",
        "mode",
        "becomes-folder",
        os.fsdecode(b"\xff"),
    ):
        (workspace / name).write_bytes(os.urandom(20).hex().encode())
    (workspace / "large").write_bytes(os.urandom(3 << 20))
    (workspace / "link").symlink_to("edited")
    before = picture(workspace)

    await does(
        call("fs_write", path="edited", content="new"),
        call("fs_delete", path="deleted"),
        call("fs_write", path="made/by/tool", content="new"),
        call(
            "shell_exec",
            command="echo more >> edited; rm -r folder large becomes-folder $'\\xff'; "
            "chmod 700 mode;"
            "mkdir becomes-folder; touch becomes-folder/x folder; ln -sf /etc/passwd link",
        ),
    )
    assert picture(workspace) != before
    await telegram.presses("Undo", on=does.answer)
    await telegram.sees("Undone: ")
    assert picture(workspace) == before

    await telegram.presses("Undo", on=does.answer)
    await telegram.sees("no changes left")
    await does()
    assert "undid an earlier turn" in model.context


async def test_undo_keeps_the_operators_edits_from_before_and_after(does, telegram, workspace):
    await does(call("shell_exec", command="echo first > a; echo first > b"))
    (workspace / "a").write_text("by hand")
    await does(call("shell_exec", command="echo second > a; echo second > b"))
    (workspace / "b").write_text("later")
    (workspace / "c").write_text("later")

    await telegram.says("/undo")
    report = await telegram.sees("Undone: a\n")
    assert "Left, as they have changed since: b" in report.text
    assert [(workspace / name).read_text() for name in "abc"] == ["by hand", "later", "later"]


async def test_undo_says_what_it_cannot_take_back(does, telegram, workspace):
    await does(
        call("shell_exec", command="mkdir node_modules; touch node_modules/x a"),
        call("web_post", url="http://api.example/notes", body="x"),
    )
    await telegram.says("/undo")

    report = await telegram.sees("Cannot be taken back: what web.post did")
    assert "dependency folders" in report.text
    assert [path.name for path in workspace.iterdir()] == ["node_modules"]


async def test_a_turn_that_changed_nothing_has_no_undo(does, telegram):
    await does(call("shell_exec", command="ls"))
    assert [button.text for button in does.answer.buttons] == ["Details"]

    await telegram.says("/undo")
    await telegram.sees("There is nothing to undo")


async def test_an_approved_write_outside_the_workspace_is_undone(model, telegram, documents):
    (documents / "plan").write_text("old")
    model.will(call("fs_delete", path="~/documents/plan"), say("Gone."))
    await telegram.says("Go")
    await telegram.presses("Approve", on=await telegram.sees_card("Delete (3 bytes)"))

    await telegram.presses("Undo", on=await telegram.sees("Gone."))
    await telegram.sees("Undone")
    assert (documents / "plan").read_text() == "old"


@pytest.mark.fresh
@pytest.mark.parametrize("ending", ["stop", "crash"])
async def test_a_command_that_is_cut_short_is_undone(world, telegram, workspace, ending):
    await world.start()
    (workspace / "notes").write_text("kept")
    await telegram.says("!rm notes; sleep 600")
    await until(lambda: not (workspace / "notes").exists())
    await (telegram.says("/stop") if ending == "stop" else world.crash_and_restart())

    await telegram.presses("Undo", on=await telegram.sees("", ["Details", "Undo"]))
    await telegram.sees("Undone: notes")
    assert (workspace / "notes").read_text() == "kept"


@pytest.mark.fresh
async def test_past_the_size_limit_a_command_asks(world, does, telegram, workspace):
    world.assistant.configure(keep={"workspace_mb": 1})
    await world.start()
    (workspace / "notes").write_text("kept")
    await does(call("shell_exec", command="rm notes; truncate -s 1G huge"))

    await telegram.says("!ls")
    await telegram.sees_card("over 1 MB, too large to undo")
    await telegram.presses("Undo", on=does.answer)
    await telegram.sees("Undone: huge, notes")
    assert [path.read_text() for path in workspace.iterdir()] == ["kept"]


@pytest.mark.fresh
async def test_old_copies_and_artifacts_are_let_go(world, does, assistant, workspace):
    assistant.configure(keep={"artifacts_mb": 0.001})
    await world.start()
    await does(call("shell_exec", command="seq 1000 > a"), call("shell_exec", command="echo x > a"))
    assistant.shift_clock(8 * 86_400)
    await world.crash_and_restart()

    with assistant.database() as db:
        await until(lambda: db.rows("SELECT data FROM blobs") == [(b"x\n",)])


async def test_undo_leaves_what_another_turn_may_have_made(telegram, assistant, workspace):
    await telegram.says("!touch mine; until [ -e theirs ]; do sleep 0.05; done")
    await until((workspace / "mine").exists)
    await assistant.cli("ask", "!echo work > theirs")

    await telegram.presses("Undo", on=await telegram.sees("", ["Details", "Undo"]))
    await telegram.sees("another turn's command may have made them: theirs")
    assert [path.name for path in workspace.iterdir()] == ["theirs"]
