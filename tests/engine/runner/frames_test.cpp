#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "hotgraph/array_files.hpp"
#include "hotgraph/plugin.h"
#include "tests/engine/runner/runner_test.hpp"

namespace hotgraph::test {
namespace {

/// `out` is each byte of `in` plus `step`, and `sum` adds up the frames.
const std::string shift = R"(params: {n: 2, step: 1}
buffers:
  in: {type: u8, shape: n}
  out: {type: u8, shape: n}
  sum: {type: i32, shape: n}
nodes: [{map: out = in + step}, {map: sum = sum + in}]
outputs: [sum]
)";

/// Needs no compiler, and no time for a large frame.
const std::string pass_on = R"(params: {n: 2}
buffers: {in: {type: u8, shape: n}, other: {type: u8, shape: n}, out: {type: u8, shape: n}}
nodes: [{memcpy: {from: in, to: out}}]
)";

class FramesTest : public RunnerTest {
 protected:
  static Words frames(const std::string& source, const std::string& sink, Words more = {}) {
    more.insert(more.begin(),
                {"run", "p.yaml", "--frames-in", "in=" + source, "--frames-out", "out=" + sink});
    return more;
  }

  Finished pipe(std::string_view input, const Words& more = {}) const {
    Process runner = start(frames("-", "-", more));
    runner.send(input);
    runner.close_input();
    return runner.finish();
  }

  void make_fifo(std::string_view name) const { ASSERT_EQ(mkfifo((folder / name).c_str(), 0600), 0); }
  [[nodiscard]] Descriptor open_fifo(std::string_view name, int flags) const {
    return Descriptor{open((folder / name).c_str(), flags | O_CLOEXEC)};
  }
};

TEST_F(FramesTest, StdoutCarriesTheFramesAlone) {
  pipeline(replaced(shift, "}]\n", "}, {host: print, args: [12345]}]\n"));
  for (const Words& more : {Words{}, Words{"--in-flight", "1"}, Words{"--step"}}) {
    const Finished finished = pipe("abcdefghij", more);
    EXPECT_EQ(finished.status, 0) << finished.err;
    EXPECT_EQ(finished.out, "bcdefghijk");
    EXPECT_THAT(finished.err, AllOf(HasSubstr("12345"), HasSubstr("sum: i32[2] = [505, 510]")));
  }
  EXPECT_THAT(pipe("ab", {"--json"}).err, HasSubstr(R"("frames": {"launched": 1, "dropped": 0})"));
}

TEST_F(FramesTest, SoItDoesUnderAnyOtherName) {
  pipeline(shift);
  folder.write("clip.raw", "abcd");
  std::filesystem::create_symlink("/dev/stdout", folder / "link.raw");
  for (const char* sink : {"/dev/stdout", "/dev/fd/1", "/proc/self/fd/1", "link.raw"})
    EXPECT_EQ(output(frames("clip.raw", sink)), "bcde") << sink;
}

TEST_F(FramesTest, AFrameComesOutBeforeTheNextGoesIn) {
  pipeline(pass_on);
  Process runner = start(frames("-", "-"));
  for (const std::string frame : {"a\n", "b\n"}) {
    runner.send(frame);
    EXPECT_EQ(runner.out.line(), frame);
  }
  runner.send("c");
  runner.signal(SIGINT);
  const Finished finished = runner.finish();
  EXPECT_EQ(finished.status, 130);
  EXPECT_EQ(finished.out, "");
}

TEST_F(FramesTest, TheInputEndsWholeCutEmptyOrAtTheBound) {
  pipeline(pass_on);
  const auto expect = [](const Finished& finished, int status, const std::string& out,
                         const std::string& said) {
    EXPECT_EQ(finished.status, status);
    EXPECT_EQ(finished.out, out);
    EXPECT_THAT(finished.err, HasSubstr(said));
  };
  expect(pipe("abcde"), 2, "abcd",
         "cut frame, with 1 byte after 2 whole frames; a frame of u8[2] has 2 bytes");
  expect(pipe(""), 0, "", "the input is empty");
  expect(pipe("abcde", {"--launches", "2"}), 0, "abcd", "");
  expect(pipe("ab", {"--launches", "5", "--out", "out=last.bin"}), 0, "ab", "");
  EXPECT_EQ(contents("last.bin"), "ab");
  folder.write("short.raw", "12");
  folder.write("long.raw", "abcd");
  expect(call(frames("long.raw", "-", {"--frames-in", "other=short.raw"})), 0, "ab",
         "other=short.raw has ended, and --frames-in in=long.raw has more");
}

TEST_F(FramesTest, ARawSinkKeepsItsOldFramesUntilThereIsANewResult) {
  pipeline(pass_on);
  folder.write("o.raw", "old");
  folder.write("clip.raw", "a");
  expect_failure(2, frames("clip.raw", "o.raw"), "cut frame");
  EXPECT_EQ(contents("o.raw"), "old");
  folder.write("clip.raw", "");
  EXPECT_EQ(call(frames("clip.raw", "o.raw")).status, 0);
  EXPECT_EQ(contents("o.raw"), "");
}

TEST_F(FramesTest, FilesAreTakenByNumberOrInNaturalOrder) {
  pipeline(pass_on);
  for (const std::string number : {"1", "2", "10"}) folder.write("f" + number + ".txt", number + " 7");
  EXPECT_EQ(output(frames("f*.txt", "-")), "\1\7\2\7\12\7");

  const Finished finished =
      call(frames("f{launch+1}.txt", "o/{n}_{launch:02d}.npy", {"--frames-out", "out={launch}.raw"}));
  EXPECT_EQ(finished.status, 0);
  EXPECT_THAT(finished.err, HasSubstr("'f3.txt' is missing, though 'f10.txt' exists"));
  EXPECT_EQ(load_array(folder / "o/2_01.npy").bytes.front(), std::byte{2});
  EXPECT_FALSE(exists("o/2_02.npy"));
  EXPECT_EQ(output(frames("{launch}.raw", "-")), "\1\7\2\7");

  folder.write("f3.txt", "1 2 3");
  const Finished misfit = call(frames("f*.txt", "-"));
  EXPECT_EQ(misfit.status, 2);
  EXPECT_EQ(misfit.out, "\1\7\2\7");
  EXPECT_THAT(misfit.err, HasSubstr("f3.txt"));
}

TEST_F(FramesTest, ASweepPlaysTheClipAtEachPoint) {
  pipeline(shift);
  folder.write("clip.raw", "abcd");
  const json report =
      json::parse(output(frames("clip.raw", "{step}.raw", {"--sweep", "step=1,2", "--json"})));
  EXPECT_EQ(contents("1.raw") + contents("2.raw"), "bcdecdef");
  EXPECT_EQ(values(report, "sum", 1), json({196, 198}));
}

TEST_F(FramesTest, AGlobNeverTakesInWhatTheRunHasWritten) {
  pipeline(shift);
  folder.write("swept/a.raw", "ab");
  (void)output(frames("swept/*.raw", "swept/o{step}.raw", {"--sweep", "step=1,2"}));
  EXPECT_EQ(contents("swept/o1.raw") + contents("swept/o2.raw"), "bccd");

  folder.write("watched/a.raw", "ab");
  Process runner = start(frames("watched/*.raw", "watched/o{launch}.raw", {"--watch"}));
  EXPECT_THAT(runner.out.line(), HasSubstr("sum: i32[2] = [97, 98]"));
}

TEST_F(FramesTest, ASinkNeedsNoSource) {
  pipeline("buffers: {out: {type: u8, shape: 1}}\nnodes: [{memset: {to: out, value: launch + 97}}]");
  EXPECT_EQ(output({"run", "p.yaml", "--frames-out", "out=-"}), "a");
  EXPECT_EQ(output({"run", "p.yaml", "--frames-out", "out=-", "--launches", "3", "--fps", "500"}), "abc");
}

TEST_F(FramesTest, MistakesAreRefusedBeforeAnyFileChanges) {
  pipeline(pass_on);
  for (const char* name : {"clip.raw", "1.bin", "2.bin"}) folder.write(name, "ab");
  std::filesystem::create_hard_link(folder / "clip.raw", folder / "same.raw");
  for (const char* name : {"best.txt", "best.json"}) folder.write(name, "{}");
  std::filesystem::copy_file(HOTGRAPH_PROBE_PLUGIN, folder / "probe.so");
  make_fifo("fifo");
  for (const auto& [arguments, cause] : std::vector<std::pair<Words, std::string>>{
           {frames("none.raw", "clip.raw"), "in=none.raw: cannot read 'none.raw'"},
           {frames("*.png", "clip.raw"), "no file matches"},
           {frames("{launch}.bin", "-"), "write {launch+1}"},
           {frames(".", "-"), "is a folder"},
           {frames("clip.mp4", "-"), "ffmpeg"},
           {frames("clip.raw", "out.MPEG"), "ffmpeg"},
           {frames("clip.raw.gz", "-"), "packs its contents"},
           {frames("-", "o.png"), "put {launch} in the path"},
           {frames("-", "{launch}.xyz"), "must end in"},
           {frames("-", "{launch // 2}.npy"), "paths collide"},
           {frames("clip.raw", "./clip.raw"), "would overwrite"},
           {frames("clip.raw", "same.raw"), "would overwrite"},
           {frames("-", "clip.raw", {"--frames-out", "in=same.raw"}), "are the same file"},
           {frames("*.bin", "{launch}.bin"), "would overwrite '1.bin'"},
           {frames("-", "p.yaml"), "which is read by the pipeline"},
           {frames("-", "1.bin", {"--in", "other=1.bin"}), "which is read by buffer 'other'"},
           {frames("-", "probe.so", {"--plugin", "probe.so"}), "which is read by --plugin"},
           {frames("-", "best.json", {"--params", "best.json"}), "which is read by --params"},
           {{"run", "p.yaml", "--params", "best.txt", "--out", "out=best.txt"}, "which is read by --params"},
           {{"profile", "p.yaml", "--params", "best.json", "--trace", "best.json"}, "already reads"},
           {frames("clip.raw", "c{n}.raw", {"--watch"}), "the param 'n' may change"},
           {frames("{n - 1}.bin", "-", {"--watch"}), "the param 'n' may change"},
           {{"serve", "p.yaml", "--frames-out", "out={launch + n}.raw"}, "the param 'n' may change"},
           {frames("-", "o%04d.raw"), "write {launch:04d}"},
           {frames("fifo", "fifo"), "are the same pipe"},
           {frames("-", "o.bin", {"--out", "in=o.bin"}), "paths collide"},
           {frames("-", "-", {"--frames-out", "in=-"}), "only one buffer"},
           {frames("-", "-", {"--frames-in", "in=clip.raw"}), "two sources"},
           {frames("-", "-", {"--frames-out", "typo=o.raw"}), "typo"},
           {frames("-", "{n}.raw", {"--sweep", "n=1,2"}), "needs files"},
           {frames("clip.raw", "-", {"--set", "n=0"}), "has 0 bytes"},
           {frames("-", "-", {"--in-flight", "0"}), "from 1 to 64"},
           {frames("-", "-", {"--fps", "0"}), "--fps takes"},
           {{"run", "p.yaml", "--drop"}, "--drop needs"},
       }) {
    expect_failure(2, arguments, cause);
  }
  EXPECT_EQ(contents("clip.raw") + contents("1.bin"), "abab");
  const Descriptor terminal(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  expect_failure(2, frames("-", "-"), "is a terminal", {.out = terminal.get()});
}

TEST_F(FramesTest, NoResultReplacesAFrameFarIntoALongSeries) {
  pipeline(shift);
  for (int number = 0; number < 1100; ++number) folder.write(std::to_string(number) + ".bin", "ab");
  expect_failure(2, frames("{launch}.bin", "{launch+1050}.bin"), "would overwrite");
  expect_failure(2, frames("{launch}.bin", "1050.bin"), "would overwrite");
  expect_failure(2, frames("{launch}.bin", "-", {"--out", "out=1050.bin"}), "would overwrite");
  expect_failure(2, frames("{launch}.bin", "{launch+1100}.bin"), "would overwrite");
  expect_failure(1, frames("{launch}.bin", "{2150-launch}.bin"), "would overwrite '1100.bin'");
  std::filesystem::create_hard_link(folder / "1099.bin", folder / "link.raw");
  expect_failure(2, frames("{launch}.bin", "link.raw"), "would overwrite");
  EXPECT_EQ(contents("1050.bin") + contents("1099.bin"), "abab");
}

TEST_F(FramesTest, ASeriesMayComeRoundAgain) {
  pipeline(shift);
  for (const char* name : {"0.raw", "1.raw", "old.raw"}) folder.write(name, std::string(2, name[0]));
  (void)output(frames("{launch%2}.raw", "old.raw", {"--launches", "3"}));
  EXPECT_EQ(contents("old.raw"), "112211");
}

TEST_F(FramesTest, FifosAreOpenedInAnyOrderAndCtrlCEndsTheWaitForThem) {
  pipeline(pass_on);
  make_fifo("a");
  make_fifo("b");
  make_fifo("unused");
  Process lonely = start({"run", "p.yaml", "--frames-out", "out=unused"});
  Process runner = start(frames("a", "b"));
  TextStream results(open_fifo("b", O_RDONLY));
  send_to(open_fifo("a", O_WRONLY).get(), "abcd");
  EXPECT_EQ(results.rest(), "abcd");
  EXPECT_EQ(runner.finish().status, 0);

  lonely.err.until("waiting for a reader to open 'unused'");
  lonely.signal(SIGINT);
  EXPECT_EQ(lonely.finish().status, 130);
}

TEST_F(FramesTest, AStalledReaderHoldsTheSourceBackUntilItLeavesOrCtrlC) {
  pipeline(pass_on);
  make_fifo("fifo");
  for (const bool leaves : {true, false}) {
    Process runner = start(frames("/dev/zero", "fifo", {"--set", "n=2**22", "--frames-out", "in=seen.raw"}));
    Descriptor reader = open_fifo("fifo", O_RDONLY);
    runner::wait_readable({reader.get()});
    leaves ? void(reader = Descriptor{}) : runner.signal(SIGINT);
    const Finished finished = runner.finish();
    EXPECT_EQ(finished.status, leaves ? 1 : 130);
    EXPECT_THAT(finished.err, HasSubstr(leaves ? "out=fifo: cannot write: Broken pipe" : "interrupted"));
    const auto seen = std::filesystem::file_size(folder / "seen.raw");
    EXPECT_EQ(seen % (1 << 22), 0);
    EXPECT_LE(seen >> 22, 4);
  }
}

TEST_F(FramesTest, DropTakesTheNewestFrameAndCountsTheRest) {
  pipeline(pass_on);
  make_fifo("late");
  Process runner = start(frames("-", "late", {"--drop", "--json", "--set", "n=4096"}));
  // All but what the pipe holds has been read when this returns, though the sink has taken nothing.
  for (int k = 1; k <= 200; ++k) runner.send(std::string(4096, static_cast<char>(k)));
  runner.close_input();
  const std::string seen = TextStream(open_fifo("late", O_RDONLY)).rest();
  const json counts = json::parse(runner.finish().out).at("runs").at(0).at("frames");
  EXPECT_EQ(counts.at("launched"), seen.size() / 4096);
  EXPECT_EQ(counts.at("dropped"), 200 - seen.size() / 4096);
  EXPECT_GT(counts.at("dropped"), 100);
  EXPECT_TRUE(std::ranges::is_sorted(seen, {}, [](char c) { return static_cast<unsigned char>(c); }));
  EXPECT_EQ(seen.back(), static_cast<char>(200));
}

TEST_F(FramesTest, APacedRunThatDropsStillReadsItsPipe) {
  pipeline(pass_on);
  Process runner = start(frames("-", "-", {"--drop", "--fps", "0.0001", "--set", "n=4096"}));
  // It is more than the pipe holds, and the second launch is hours away.
  runner.send(std::string(4095, 'a') + '\n');
  EXPECT_EQ(runner.out.line().size(), 4096);
  runner.send(std::string(std::size_t{4} << 20U, 'b'));
  runner.signal(SIGINT);
  EXPECT_EQ(runner.finish().out, "");
}

TEST_F(FramesTest, AFileDropsNothingWhetherItIsNamedOrOnStandardInput) {
  pipeline(pass_on);
  folder.write("clip", std::string(2000, 'a'));
  EXPECT_EQ(output(frames("clip", "-", {"--drop"})).size(), 2000);
  const Words from_file{"/bin/sh", "-c", R"("$@" < clip)", "sh"};
  EXPECT_EQ(output(frames("-", "-", {"--drop"}), {.launcher = from_file}).size(), 2000);
}

TEST_F(FramesTest, AResizeCutsTheStreamAnewAndLosesNoByte) {
  pipeline(pass_on);
  Words arguments = frames("-", "-", {"--socket", "live.sock", "--set", "n=4"});
  arguments.front() = "serve";
  Process server = start(arguments);
  const auto resize = [&](int size) {
    output({"ctl", "live.sock", "--wait", "60", "set", "n=" + std::to_string(size)});
  };
  server.send("abc\nd\n");
  EXPECT_EQ(server.out.line(), "abc\n");
  resize(2);
  EXPECT_EQ(server.out.line(), "d\n");

  // Each of these comes while frames are being read, are in flight and are being written.
  std::string sent;
  for (const int size : {7, 1, 900, 3, 64, 5, 1}) {
    std::string more;
    while (more.size() < 1000) more += std::to_string(sent.size() + more.size());
    server.send(more);
    sent += more;
    resize(size);
  }
  server.close_input();
  EXPECT_EQ(server.out.rest(), sent);
}

TEST_F(FramesTest, WatchPlaysAClipAgainIntoFreshFiles) {
  pipeline(shift);
  folder.write("clip.raw", "abcdef");
  Process runner = start(frames("clip.raw", "o.raw", {"--watch", "--json"}));
  runner.out.line();
  EXPECT_EQ(contents("o.raw"), "bcdefg");
  pipeline(replaced(shift, "n: 2, step: 1", "n: 3, step: 2"));
  runner.out.line();
  EXPECT_EQ(contents("o.raw"), "cdefgh");
}

TEST_F(FramesTest, ACallbackEndsTheFramesCleanlyOrFailsAfterTheEarlierOnes) {
  folder.write("clip.raw", "abcdefghijklmnop");
  for (const int status : {int{HOTGRAPH_END_OF_RUN}, 1}) {
    pipeline(replaced(
        shift, "nodes: [",
        "nodes: [{host: may_end_with, args: ['select(launch == 2, " + std::to_string(status) + ", 0)']}, "));
    const Finished finished = call(frames("clip.raw", "-", {"--plugin", HOTGRAPH_PROBE_PLUGIN}));
    EXPECT_EQ(finished.status, status == 1 ? 1 : 0);
    EXPECT_EQ(finished.out, "bcde");
    EXPECT_THAT(finished.err, HasSubstr(status == 1 ? "the probe says no" : "sum: i32[2] = [196, 198]"));
  }
}

TEST_F(FramesTest, VideoPassesFromFfmpegToFfmpeg) {
  pipeline(R"(buffers: {in: {type: u8, shape: [48, 64]}, out: {type: u8, shape: [48, 64]}}
nodes: [{map: out = 255 - in}])");
  const std::string script = R"(set -eo pipefail; shopt -s expand_aliases
    alias ffmpeg='ffmpeg -nostdin -v error'
    ffmpeg -f lavfi -i testsrc=size=64x48:rate=25:duration=1 -pix_fmt gray -c:v ffv1 in.mkv
    ffmpeg -i in.mkv -f rawvideo - | "$@" | ffmpeg -f rawvideo -pix_fmt gray -s 64x48 -i - -c:v ffv1 out.mkv
    ffmpeg -i out.mkv -f rawvideo got.raw
    ffmpeg -i in.mkv -vf negate -f rawvideo expected.raw)";
  const Finished finished =
      call(frames("-", "-"), {.launcher = {"/usr/bin/env", "bash", "-c", script, "bash"}});
  if (finished.err.find("ffmpeg: command not found") != std::string::npos)
    GTEST_SKIP() << "ffmpeg is not installed";
  ASSERT_EQ(finished.status, 0) << finished.err;
  EXPECT_EQ(contents("got.raw").size(), 25 * 48 * 64);
  EXPECT_TRUE(contents("got.raw") == contents("expected.raw"));
}

}  // namespace
}  // namespace hotgraph::test
