"""Drives a live session as its clients would, over stdin and the Unix socket.

Usage: session_test.py RUNNER PROBE_PLUGIN [TEST...]
"""

import json
import os
import re
import socket
import struct
import subprocess
import sys
import time
import unittest

from live_fixture import (
    COMPILED,
    FILL,
    KERNEL,
    MANUAL,
    PATIENCE,
    PROBE,
    RUNNER,
    SUM,
    LiveTest,
    request,
    until,
)


class Session(LiveTest):
    def test_it_pauses_steps_resumes_and_resets(self):
        call = self.serve(FILL)
        first = call("status")
        self.assertEqual((first["state"], first["launches"], first["latency_us"]), ("paused", 0, None))
        call("step")
        self.assertEqual((call("stats")["launches"], call("read", buffer="y")["values"]), (1, [7] * 4))

        call("resume")
        call("set", v=9)
        call.sees("y", [9] * 4)
        status = call.status_when(lambda status: status["times"] and status["rate"] > 0, times=True)
        self.assertEqual((status["state"], status["params"]), ("running", {"n": 4, "v": 9}))
        self.assertGreater(status["version"], first["version"])
        self.assertEqual(status["times"]["fill"]["calls"], 1)
        self.assertGreaterEqual(status["latency_us"]["p99"], status["latency_us"]["p50"])

        call("pause")
        launches = call("status")["launches"]
        call("reset")
        call("enable_node", node="fill", enabled=False)
        call("step")
        self.assertEqual(call("read", buffer="y")["values"], [0] * 4)
        call("enable_node", node="fill")
        call("step")
        self.assertEqual(call("read", buffer="y")["values"], [9] * 4)
        self.assertEqual((call("status")["launches"], call("status")["rate"]), (launches + 2, 0))

    def test_a_round_of_n_launches_finishes_and_can_be_repeated(self):
        call = self.serve(FILL, "--launches", "5")
        for total in (5, 10):
            self.assertEqual(
                call.status_when(lambda status: status["state"] == "finished")["launches"], total
            )
            call("resume")

    def test_a_failed_launch_is_shown_until_a_change_mends_it(self):
        pipeline = FILL + "  - {id: end, host: finish_with, args: [v]}\n"
        call = self.serve(pipeline, "--launches", "forever", "--plugin", PROBE)
        status = call.status_when(lambda status: status["state"] == "failed")
        self.assertEqual(status["error"]["data"]["node"], "end")
        self.assertEqual(call.ask("step")["error"]["code"], -32003)
        call("resume")
        call.status_when(lambda status: status["state"] == "failed")
        call("set", v=0)
        call.sees("y", [0] * 4)
        self.assertIsNone(call("status")["error"])

    def test_a_change_is_tried_on_one_launch_and_not_on_a_whole_batch(self):
        pipeline = """params: {v: 0}
buffers: {tries: {type: i32, shape: 1}}
nodes: [{map: tries = tries + v}, {host: finish_with, args: [v]}]
"""
        call = self.serve(pipeline, "--launches", "forever", "--plugin", PROBE)
        call.status_when(lambda status: status["launches"] > 100)
        call("set", v=1)
        call.status_when(lambda status: status["state"] == "failed")
        # The change that made it fail may also be the one that has it try again.
        self.assertIn(call("read", buffer="tries")["values"], ([1], [2]))

    def test_a_callback_ends_the_run_cleanly(self):
        pipeline = FILL + "  - {host: may_end_with, args: [0x454E44 * (launch == 2)]}\noutputs: [y]\n"
        flags = ("--launches", "forever", "--plugin", PROBE)
        for more in (("--panel",), ("--panel", "--watch", "--fps", "1000")):
            self.assertEqual(self.start(pipeline, *flags, *more).wait(PATIENCE), 0)
        out, _ = self.start(pipeline, *flags, "--watch", command="run").communicate(timeout=PATIENCE)
        self.assertEqual((self.process.returncode, out.splitlines()[-1]), (0, b"y: u8[4] = [7, 7, 7, 7]"))
        call = self.serve(pipeline, "--plugin", PROBE)
        self.assertEqual(call("launch", count=1000), {"ended": True})
        self.assertEqual(call("launch"), {})

    def test_the_old_code_runs_on_through_a_broken_save(self):
        self.save("k.cu", KERNEL.replace("VALUE", "1"))
        call = self.serve(COMPILED, "--watch", "--launches", "forever")
        self.save("k.cu", KERNEL)
        broken = call.status_when(lambda status: status["reload"])
        diagnostic = broken["reload"]["error"]["data"]["diagnostics"][0]
        self.assertEqual((broken["reload"]["files"], diagnostic["source_line"]), (["k.cu"], KERNEL.strip()))
        call.status_when(lambda status: status["launches"] > broken["launches"])
        call.sees("y", [1])

        self.save("k.cu", KERNEL.replace("VALUE", "2"))
        mended = call.status_when(lambda status: status["reload"]["report"])
        self.assertEqual((mended["reload"]["report"]["recompiled"], mended["reload"]["error"]), (["m"], None))
        self.assertGreater(mended["version"], broken["version"])
        call.sees("y", [2])

    def test_launches_go_on_while_a_write_waits_for_its_bytes(self):
        call = self.serve(FILL, "--launches", "forever")
        slow = self.connect()
        slow.send(request("write", {"buffer": "y"}, bytes=4), b"ab")
        for value in (1, 2):
            call("set", v=value)
            call.sees("y", [value] * 4)
        slow.socket.sendall(b"cd")
        self.assertEqual(slow.receive()["result"], {})

    def test_launches_go_on_while_nobody_reads_stdout(self):
        pipeline = FILL + "  - {host: print, args: [launch]}\n"
        server = self.start(pipeline, "--launches", "forever", "--set", "n=1000000", stdin=subprocess.PIPE)
        os.write(server.stdin.fileno(), request("read", {"buffer": "y", "binary": True}) + b"\n")
        server.stdout.readline()
        log = self.folder / "log"
        printed = log.stat().st_size
        until(lambda: log.stat().st_size > printed + 100)

    def test_a_closed_stdin_ends_only_what_is_endless(self):
        self.assertEqual(self.start(FILL, "--launches", "forever").wait(PATIENCE), 0)
        self.save("clip.raw", bytes([1] * 200))
        out, _ = self.start(
            SUM, "--frames-in", "frame=clip.raw", "--frames-out", "total=sums.raw"
        ).communicate()
        self.assertEqual((self.process.returncode, out), (0, b""))
        self.assertEqual((self.folder / "sums.raw").read_bytes(), bytes(range(1, 201)))

    def test_frames_on_stdin_are_not_calls_and_their_end_ends_the_server(self):
        flags = ("--frames-in", "frame=-", "--frames-out", "total=-")
        for more in ((), ("--watch", "--panel")):
            out, _ = self.start(SUM, *flags, *more, stdin=subprocess.PIPE).communicate(b"\n\1\2", PATIENCE)
            self.assertEqual((self.process.returncode, out), (0, bytes([10, 11, 13])))
        cut = self.start(SUM.replace("shape: 1", "shape: 2"), *flags, "--watch", stdin=subprocess.PIPE)
        self.assertEqual(cut.communicate(b"\1\2\3", PATIENCE)[0], b"\1\2")
        self.assertNotEqual(cut.returncode, 0)

    def test_a_step_takes_one_frame_of_a_pipe(self):
        call = self.serve(SUM, "--frames-in", "frame=-", "--frames-out", "total=-", stdin=subprocess.PIPE)
        call("pause")
        os.write(self.process.stdin.fileno(), bytes([1, 2, 3]))
        call.step_when_ready()
        self.assertEqual((os.read(self.process.stdout.fileno(), 9), call("status")["launches"]), (b"\1", 1))
        call("resume")
        self.assertEqual(self.process.communicate(timeout=PATIENCE)[0], bytes([3, 6]))

    def test_a_step_gives_up_on_an_idle_pipe_and_on_a_stalled_sink(self):
        os.mkfifo(self.folder / "fifo")
        call = self.serve(SUM, "--frames-in", "frame=-", "--frames-out", "total=fifo", stdin=subprocess.PIPE)
        self.assertIn("no frame has come", call.ask("step")["error"]["message"])
        os.write(self.process.stdin.fileno(), bytes([1, 2]))
        self.assertEqual(call.step_when_ready(), {"written": False})
        self.assertEqual(call("status")["launches"], 1)

    def test_a_step_does_not_wait_for_fps(self):
        self.save("clip.raw", bytes(range(1, 30)))
        for flags in ([], ["--drop"]):
            call = self.serve(SUM, "--frames-in", "frame=clip.raw", "--fps", "0.001", *flags)
            call.sees("total", [1])
            for total in (3, 6, 10, 15):
                self.assertEqual(call.step_when_ready(), {})
                call.sees("total", [total])
            self.process.terminate()
            self.process.wait()

    def test_pausing_lets_no_frame_through_ahead_of_fps(self):
        self.save("clip.raw", bytes(range(1, 30)))
        call = self.serve(SUM, "--frames-in", "frame=clip.raw", "--fps", "0.001", "--drop")
        call.sees("total", [1])
        for method in ("pause", "resume") * 4:
            call(method)
            time.sleep(0.05)
        self.assertEqual(call("status")["launches"], 1)

    def test_a_clip_is_played_again_though_a_resize_cut_its_rest(self):
        self.save("clip.raw", bytes([1, 2, 3]))
        clip = ("--frames-in", "frame=clip.raw", "--watch", "--fps", "0.001")
        call = self.serve(SUM, *clip)
        call.sees("total", [1])
        self.save("p.yaml", SUM.replace("shape: 1", "shape: 3"))
        call.sees("total", [0, 0, 0])
        call.step_when_ready()
        call.sees("total", [1, 2, 3])
        self.assertNotIn("cut frame", (self.folder / "log").read_text())

    def test_stdin_and_stdout_are_known_whatever_they_lead_to(self):
        self.save("c.bin", b"\1\2")
        for source in ("-", "c.bin"):
            with (self.folder / "c.bin").open("rb") as clip:
                self.start(
                    SUM, "--frames-in", f"frame={source}", "--out", "total=c.bin", command="run", stdin=clip
                )
            self.said("would overwrite")
        command = [RUNNER, "run", "p.yaml", "--frames-in", "frame=c.bin", "--frames-out", "frame=/dev/stdout"]
        done = subprocess.run(
            command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True
        )
        self.assertNotIn(b"\1\2", done.stderr)

    def test_no_change_makes_a_node_save_over_the_source(self):
        saving = SUM.replace("frame}]", "frame}, {id: keep, host: save, args: [total], path: kept.bin}]")
        for source, target in (("0.bin", "0.bin"), ("{launch}.bin", "2.bin"), ("[0-9].bin", "./1.bin")):
            for number in range(3):
                self.save(f"{number}.bin", b"a")
            call = self.serve(saving, "--frames-in", f"frame={source}", "--watch")
            call.status_when(lambda status: status["state"] == "finished")
            self.save("p.yaml", saving.replace("kept.bin", target))
            self.said(f"would overwrite .* which is read by --frames-in frame={re.escape(source)}")
            self.assertIn("would overwrite", str(call.ask("read", buffer="total", path=target)))
            self.assertEqual([(self.folder / f"{n}.bin").read_bytes() for n in range(3)], [b"a"] * 3)
            self.process.terminate()
            self.process.wait()

    def test_frames_that_a_failure_costs_are_counted_and_keep_their_numbers(self):
        pipeline = """params: {bad: 1}
buffers: {frame: {type: u8, shape: 1}}
nodes: [{host: finish_with, args: [bad]}]
"""
        self.save("clip.raw", bytes(range(20)))
        flags = ("--frames-in", "frame=clip.raw", "--frames-out", "frame=o/{launch}.raw", "--plugin", PROBE)
        self.save("all.raw", "old")
        call = self.serve(pipeline, *flags, "--watch", "--frames-out", "frame=all.raw")
        lost = int(self.said(r"dropped (\d) frames?, from frame 0 on\n.*after 'resume'")[1])
        call("set", bad=0)
        self.assertEqual(call.status_when(lambda status: status["state"] == "finished")["dropped"], lost)
        files = {int(file.stem): file.read_bytes()[0] for file in (self.folder / "o").iterdir()}
        self.assertEqual(files, {k: k for k in range(lost, 20)})
        self.assertIn("'resume' begins another", call.ask("step")["error"]["message"])
        self.assertEqual((self.folder / "all.raw").read_bytes(), bytes(range(lost, 20)))

    def test_a_replay_tells_of_stale_files_and_of_the_flag_whose_buffer_has_gone(self):
        self.save("clip.raw", bytes([1, 2, 3]))
        call = self.serve(
            SUM, "--watch", "--frames-in", "frame=clip.raw", "--frames-out", "total={launch}.raw"
        )
        call.status_when(lambda status: status["state"] == "finished")
        self.save("clip.raw", bytes([1]))
        call("resume")
        self.said("has left 2 stale files, from '1.raw' on")
        self.assertTrue((self.folder / "2.raw").exists())
        for flag, name in (("in", "frame"), ("out", "total")):
            self.save("p.yaml", SUM.replace(name, "other"))
            self.said(f"error: --frames-{flag} {name}=")

    def test_a_pipe_goes_on_once_its_buffer_is_back(self):
        flags = ("--watch", "--frames-in", "frame=-", "--frames-out", "total=-")
        server = self.start(SUM, *flags, stdin=subprocess.PIPE)
        os.write(server.stdin.fileno(), b"\1")
        self.assertEqual(os.read(server.stdout.fileno(), 1), b"\1")
        self.save("p.yaml", SUM.replace("frame", "other"))
        self.said("error: --frames-in frame=")
        # The source reads on, and finds no buffer for the frame after this one.
        os.write(server.stdin.fileno(), b"\2")
        self.save("p.yaml", SUM)
        self.assertEqual(os.read(server.stdout.fileno(), 1), b"\3")
        self.assertEqual(server.communicate(b"\3", PATIENCE)[0], b"\6")

    def test_a_save_plays_a_clip_again_from_the_start(self):
        self.save("clip.raw", bytes([1, 2, 3]))
        run = self.start(
            SUM, "--watch", "--frames-in", "frame=clip.raw", "--frames-out", "total=o.raw", command="run"
        )
        self.assertEqual(run.stdout.readline(), b"total: u8[1] = [6]\n")
        kept = (self.folder / "o.raw").rename(self.folder / "kept.raw")
        self.save("p.yaml", SUM.replace("+ frame", "+ 2 * frame"))
        self.assertEqual(run.stdout.readline(), b"total: u8[1] = [12]\n")
        self.assertEqual((self.folder / "o.raw").read_bytes(), bytes([2, 6, 12]))
        self.assertEqual(kept.read_bytes(), bytes([1, 3, 6]))

    def expect_a_looping_clip_to_keep_its_rate(self, *flags):
        self.save("clip.raw", bytes([1]))
        clip = ("--frames-in", "frame=clip.raw", "--watch", "--launches", "forever")
        call = self.serve(SUM, *clip, "--fps", "0.0001", *flags)
        call.status_when(lambda status: status["launches"] > 0)
        time.sleep(1)
        self.assertEqual(call("status")["launches"], 1)

    def test_a_looping_clip_keeps_its_rate(self):
        self.expect_a_looping_clip_to_keep_its_rate()

    def test_a_looping_clip_keeps_its_rate_in_real_time(self):
        self.expect_a_looping_clip_to_keep_its_rate("--drop")

    def test_a_watched_clip_loops_for_ever(self):
        self.save("clip.raw", bytes([1, 2, 3]))
        self.start(
            SUM,
            "--watch",
            "--launches",
            "forever",
            "--frames-in",
            "frame=clip.raw",
            "--frames-out",
            "total=-",
        )
        self.assertEqual(self.process.stdout.read(12), bytes([1, 3, 6] * 4))


class Bytes(LiveTest):
    def test_the_manuals_client_reads_and_writes_a_buffer(self):
        call = self.serve("buffers: {x: {type: f32, shape: 4}}")
        snippet = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
        printed = subprocess.check_output([sys.executable, "-c", snippet], cwd=self.folder, timeout=PATIENCE)
        self.assertEqual(printed, b"[4] (1.0, 2.0, 3.0, 4.0)\n")
        self.assertEqual(call("read", buffer="x")["values"], [1, 2, 3, 4])
        raw = subprocess.check_output(
            [RUNNER, "ctl", "live.sock", "read", "x", "binary=true"], cwd=self.folder
        )
        self.assertEqual(raw, struct.pack("4f", 1, 2, 3, 4))

    def test_a_payload_of_the_wrong_size_changes_nothing_and_is_not_taken_for_calls(self):
        call = self.serve(FILL, "--set", "n=200000")
        data = os.urandom(200000)
        call.send(request("write", {"buffer": "y"}, bytes=len(data)), data)
        self.assertEqual(call.receive()["result"], {})
        resets = (request("reset", {}) + b"\n") * 5000
        for method, params, payload, cause in (
            ("write", {"buffer": "y"}, b"abc", "takes 200000 bytes, not 3"),
            ("write", {"buffer": "y"}, resets, f"not {len(resets)}"),
            ("write", {"buffer": "z"}, resets, "'z'"),
            ("stats", {}, resets, "takes no 'bytes'"),
        ):
            call.send(request(method, params, bytes=len(payload)), payload)
            self.assertIn(cause, call.receive()["error"]["message"])
        call.send(request("write", {"buffer": "y"}, bytes=-1))
        self.assertEqual(call.receive()["error"]["code"], -32600)
        call.send(b"[" + request("read", {"buffer": "y", "binary": True}) + b"]")
        self.assertIn("batch", json.loads(call.input.readline())[0]["error"]["message"])

        huge, cut = self.connect(), self.connect()
        huge.send(request("write", {"buffer": "y"}, bytes=2**62))
        self.assertIn(f"not {2**62}", huge.receive()["error"]["message"])
        cut.send(request("write", {"buffer": "y"}, bytes=len(data)), b"abc")
        cut.socket.shutdown(socket.SHUT_WR)
        self.assertIn("after 3 of 200000 bytes", cut.receive()["error"]["message"])
        self.assertEqual(call.ask("read", buffer="y", binary=True)["bytes"], data)


if __name__ == "__main__":
    unittest.main()
