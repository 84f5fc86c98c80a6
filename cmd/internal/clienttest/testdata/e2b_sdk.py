import asyncio
import contextlib
import time
import urllib.request

from e2b import (AsyncSandbox, CommandExitException, FileNotFoundException, PtySize, Sandbox, SandboxException,
                 SandboxNotFoundException, SandboxQuery, TimeoutException)


@contextlib.contextmanager
def raises(kind, words=""):
    try:
        yield
    except kind as error:
        assert words in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


metadata = {"a b&c": "100% é=+/"}
with Sandbox.create(metadata=metadata, envs={"A": "a"}) as box:
    assert box.commands.run("echo $(whoami) $A").stdout == "user a\n"
    with raises(CommandExitException, "code 3"):
        box.commands.run("exit 3")
    with raises(SandboxException, "not from a sandbox"):
        box.commands.run("git push")
    with raises(TimeoutException):
        box.commands.run("sleep 300", timeout=1)
    cat = box.commands.run("cat", background=True, stdin=True)
    box.commands.send_stdin(cat.pid, "typed")
    box.commands.close_stdin(cat.pid)
    assert cat.wait().stdout == "typed"

    terminal = box.pty.create(PtySize(rows=31, cols=101))
    box.pty.send_stdin(terminal.pid, b"stty size; exit\n")
    screen = []
    terminal.wait(on_pty=screen.append)
    assert b"31 101" in b"".join(screen)

    assert box.files.make_dir("d") and not box.files.make_dir("d")
    watch = box.files.watch_dir("d")
    box.files.write_files([{"path": 'd/a "é"', "data": b"\0\xff"}, {"path": "d/b", "data": "b"}])
    events = []
    while len(events) < 4:
        events += [f"{e.type.value} {e.name}" for e in watch.get_new_events()]
        time.sleep(0.02)
    assert events == ['create a "é"', 'write a "é"', "create b", "write b"], events
    watch.stop()
    assert box.files.read('d/a "é"', format="bytes") == b"\0\xff"
    assert [(e.name, e.size) for e in box.files.list("d")] == [('a "é"', 2), ("b", 1)]
    assert urllib.request.urlopen(box.download_url("d/b")).read() == b"b"
    with raises(FileNotFoundException):
        box.files.get_info("missing")

    [listed] = Sandbox.list(query=SandboxQuery(metadata=metadata)).next_items()
    assert (listed.sandbox_id, listed.metadata) == (box.sandbox_id, metadata)
    assert box.get_metrics()[-1].mem_total == box.get_info().memory_mb << 20
    box.set_timeout(600)
    box.update_network({"deny_out": ["0.0.0.0/0"]})
    assert box.get_info().network["deny_out"] == ["0.0.0.0/0"]
    box.pause()
    assert not box.is_running()
    box.connect()
    snapshot = box.create_snapshot()
    for copy in [*box.fork(count=2), Sandbox.create(snapshot.snapshot_id)]:
        assert copy.files.read("d/b") == "b"
        assert copy.kill()
    assert Sandbox.delete_snapshot(snapshot.snapshot_id)

    box.pause()
    box.set_paused_retention(1)
    with raises(SandboxNotFoundException):
        while True:
            box.get_info()
            time.sleep(0.05)


async def main():
    async with await AsyncSandbox.create() as box:
        seen = asyncio.Queue()
        watch = await box.files.watch_dir("/tmp", seen.put_nowait)
        results = await asyncio.gather(*(box.commands.run(f"echo {n}") for n in range(8)))
        assert [r.stdout for r in results] == [f"{n}\n" for n in range(8)]
        await box.files.write("/tmp/f", "x")
        assert (await seen.get()).name == "f"
        await watch.stop()


asyncio.run(main())
print("done")
