// No result replaces another, or a file that is still needed, and no file holds up a stop.
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <array>
#include <csignal>

#include "tests/engine/runner/runner_test.hpp"

namespace hotgraph::test {
namespace {

class FilesTest : public RunnerTest {
 protected:
  void add_nodes(const std::string& nodes) const { pipeline(fill + nodes); }
  void expect_refusal(Words flags, const std::string& cause) const {
    flags.insert(flags.begin(), {"run", "p.yaml"});
    expect_failure(2, flags, cause);
  }
};

TEST_F(FilesTest, PointsMayNotSaveToOnePath) {
  for (const std::string fields : {"path: y.npy", "path: '{v // 10}.npy'", "path: '{v + launch}.npy'",
                                   "path: y.npy, enabled: launch == 3"}) {
    add_nodes("  - {id: keep, host: save, args: [y], " + fields + "}\n");
    expect_refusal({"--sweep", "v=1,4", "--launches", "5"}, "both node 'keep' at v=1 and node 'keep' at v=4");
  }
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator{folder.path()}, {}), 1);

  for (const std::string fields : {"path: '{v}.npy'", "path: y.npy, enabled: v == 1", "path: null.bin"}) {
    std::filesystem::remove(folder / "null.bin");
    std::filesystem::create_symlink("/dev/null", folder / "null.bin");
    add_nodes("  - {host: save, args: [y], " + fields + "}\n");
    EXPECT_EQ(run({"--sweep", "v=1,4", "--launches", "5"})["runs"].size(), 2);
  }
}

TEST_F(FilesTest, AScratchBufferIsListedButHasNoFile) {
  pipeline("buffers: {t: {type: f32, shape: 2, scratch: true}}\nnodes: [{memset: {to: t}}]\n");
  expect_refusal({"--out", "t=t.npy"}, "--out t=t.npy: 't' is a scratch buffer");
  expect_refusal({"--in", "t=t.npy"}, "cannot load a file into buffer 't': it is a scratch buffer");
  const json description = json::parse(output({"graph", "p.yaml", "--format", "json"}));
  EXPECT_EQ(description["buffers"]["t"]["scratch"], true);
  EXPECT_EQ(description["scratch_bytes"], 8);
  EXPECT_THAT(output({"graph", "p.yaml"}), HasSubstr("1 scratch buffer in 8 bytes"));
}

TEST_F(FilesTest, OutMayNotReplaceAReferenceOrASavedFile) {
  folder.write("want.bin", "12345678");
  add_nodes("  - {host: save, args: [y], path: y.npy}\nchecks: [{buffer: y, file: want.bin}]\n");
  expect_refusal({"--out", "y=./want.bin"}, "want.bin', which is the reference of the check of 'y'");
  expect_refusal({"--out", "y=y.npy"}, "collide");
  EXPECT_EQ(read_file(folder / "want.bin"), "12345678");
}

TEST_F(FilesTest, OnlyTheLastPointMayReplaceAnInput) {
  folder.write("1.bin", "12345678");
  add_nodes("");
  expect_refusal({"--in", "y=1.bin", "--sweep", "v=1,2", "--out", "y={v}.bin"}, "read by buffer 'y' at v=2");
  add_nodes("  - {id: get, host: load, args: [y], path: 1.bin}\n");
  expect_refusal({"--sweep", "v=1,2", "--out", "y={v}.bin"}, "read by node 'get' at v=2");
  EXPECT_EQ(read_file(folder / "1.bin"), "12345678");

  add_nodes("");
  run({"--in", "y=1.bin", "--sweep", "v=2,1", "--out", "y={v}.bin"});
  EXPECT_EQ(read_file(folder / "1.bin")[0], 1);
}

TEST_F(FilesTest, OneSignalEndsASaveToAPipeThatNobodyReads) {
  ASSERT_EQ(mkfifo((folder / "pipe.bin").c_str(), S_IRWXU), 0);
  const auto expect_stop = [&](Words flags) {
    flags.insert(flags.begin(), {"run", "p.yaml", "--set", "n=2**20"});
    Process runner = start(flags);
    // A blocking open would wait for good if the runner had died.
    const Descriptor stalled{open((folder / "pipe.bin").c_str(), O_RDONLY | O_NONBLOCK)};
    std::array<pollfd, 2> written_or_ended{{{stalled.get(), POLLIN}, {runner.out.descriptor(), 0}}};
    ASSERT_GT(poll(written_or_ended.data(), written_or_ended.size(), 120'000), 0);
    runner.signal(SIGINT);
    const Finished finished = runner.finish();
    EXPECT_EQ(finished.status, 130);
    EXPECT_THAT(finished.err, HasSubstr("pipe.bin': stopped while waiting for its reader"));
  };
  add_nodes("");
  expect_stop({"--out", "y=pipe.bin"});
  add_nodes("  - {host: save, args: [y], path: pipe.bin}\n");
  expect_stop({});

  add_nodes("  - {host: print, args: [v]}\n  - {host: save, args: [y], path: pipe.bin}\n");
  Process runner = start({"run", "p.yaml"});
  runner.out.line();
  runner.signal(SIGTERM);
  EXPECT_EQ(runner.finish().status, 143);
}

TEST_F(FilesTest, ASaveWaitsForThePipesReader) {
  ASSERT_EQ(mkfifo((folder / "pipe.bin").c_str(), S_IRWXU), 0);
  add_nodes("  - {host: print, args: [v]}\n  - {host: save, args: [y], path: pipe.bin}\n");
  Process runner = start({"run", "p.yaml", "--set", "n=2**20"});
  runner.out.line();
  EXPECT_EQ(read_file(folder / "pipe.bin").size(), 4U << 20U);
  EXPECT_EQ(runner.finish().status, 0);
}

}  // namespace
}  // namespace hotgraph::test
