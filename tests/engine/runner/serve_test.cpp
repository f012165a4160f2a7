#include <fmt/core.h>

#include <csignal>
#include <optional>

#include "tests/engine/runner/runner_test.hpp"

namespace hotgraph::test {
namespace {

class ServeTest : public RunnerTest {
 protected:
  void serve(std::string_view text, Words flags = {}) {
    pipeline(text);
    flags.insert(flags.begin(), {"serve", "p.yaml"});
    server.emplace(folder.path(), flags);
  }

  std::string exchange(const std::string& line) {
    server->send(line);
    return server->out.line();
  }

  json result(const std::string& method, const std::string& params = "{}") {
    json reply = json::parse(exchange(request(method, params)));
    EXPECT_FALSE(reply.contains("error")) << reply;
    return reply["result"];
  }

  /// Gives the error's `data`.
  json expect_error(const std::string& line, int code, const std::string& cause) {
    SCOPED_TRACE(line.substr(0, 100));
    json error = json::parse(exchange(line))["error"];
    EXPECT_EQ(error["code"], code);
    EXPECT_THAT(error["message"].dump(), HasSubstr(cause));
    return error["data"];
  }

  json read(const std::string& buffer) {
    return result("read", R"({"buffer": ")" + buffer + "\"}")["values"];
  }

  json step(const std::string& buffer) {
    result("launch");
    return read(buffer);
  }

  std::optional<Process> server;
};

TEST_F(ServeTest, SetLaunchReadWriteAndResetShareOneGraph) {
  serve(saxpy);
  EXPECT_EQ(result("set", R"({"a": "2**2"})"),
            R"({"in_place": true, "nodes": ["scale"], "resized": [], "reason": null,
                "recompiled": [], "dropped": [], "refilled": []})"_json);
  EXPECT_EQ(result("set", R"({"n": 2})")["resized"], (json{"x", "y"}));
  result("write", R"({"buffer": "x", "values": [10, 0.5]})");
  result("launch", R"({"count": 2})");
  result("launch", R"({"step": true})");
  EXPECT_EQ(result("read", R"({"buffer": "y"})"),
            R"({"type": "f32", "shape": [2], "values": [121, 7]})"_json);
  EXPECT_EQ(result("stats")["launches"], 3);

  EXPECT_EQ(result("read", R"({"buffer": "y", "path": "y.npy"})")["shape"], json{2});
  result("write", R"({"buffer": "x", "path": "y.npy"})");
  result("reset", R"({"buffers": ["y"]})");
  EXPECT_EQ(read("y"), (json{1, 1}));
  EXPECT_EQ(read("x"), (json{121, 7}));
  result("reset");
  EXPECT_EQ(read("x"), (json{0, 1}));
  EXPECT_EQ(result("stats")["instantiations"], 1);

  server->close_input();
  EXPECT_EQ(server->finish().status, 0);
}

TEST_F(ServeTest, DescribeListsParamsBuffersAndNodes) {
  serve(fill, {"--set", "v=3"});
  json description = result("describe");
  EXPECT_EQ(description["params"]["v"],
            R"({"type": "int", "value": 3, "change": "in_place", "min": 0, "max": 99, "doc": ""})"_json);
  EXPECT_EQ(description["buffers"], R"({"y": {"type": "i32", "shape": [2], "memory": "device"}})"_json);
  EXPECT_EQ(description["nodes"][0]["id"], "fill");
}

TEST_F(ServeTest, NodeEditsFollowParamsUntilAReload) {
  serve(fill);
  EXPECT_EQ(result("update_node", R"({"node": "fill", "memset": {"value": "v * 2"}})")["nodes"],
            json{"fill"});
  result("set", R"({"v": 5})");
  EXPECT_EQ(step("y"), (json{10, 10}));
  result("update_node", R"({"node": "fill", "enabled": false, "memset": {"value": 0}})");
  EXPECT_EQ(step("y"), (json{10, 10}));

  pipeline(replaced(fill, "value: v", "value: w"));
  EXPECT_EQ(expect_error(request("reload"), -32001, "p.yaml:6:")["diagnostics"][0]["line"], 6);
  pipeline(replaced(fill, "value: v", "value: v + 1"));
  EXPECT_EQ(result("reload")["in_place"], true);
  EXPECT_EQ(step("y"), (json{6, 6}));
}

TEST_F(ServeTest, AChangeOfStructureNeedsAllowRebuild) {
  const std::string pair = R"(
buffers: {p: {type: i32, shape: 1}, q: {type: i32, shape: 1}}
nodes: [{id: left, memset: {to: p, value: 1}}, {id: right, memset: {to: q, value: 2}}]
)";
  const std::string edit = R"({"node": "right", "memset": {"to": "p"}})";
  serve(pair);
  EXPECT_EQ(expect_error(request("update_node", edit), -32002, "left")["node"], "right");
  serve(pair, {"--allow-rebuild"});
  EXPECT_EQ(result("update_node", edit)["in_place"], false);
  EXPECT_EQ(step("p"), json{2});
}

TEST_F(ServeTest, AParamTakesAnyU64) {
  serve(R"(params: {key: 0}
buffers: {y: {type: u64, shape: 1}}
nodes: [{memset: {to: y, value: key}}]
)");
  result("set", R"({"key": 18446744073709551557})");
  EXPECT_EQ(step("y").dump(), "[18446744073709551557]");
}

TEST_F(ServeTest, ValuesRoundTripExactly) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"i8", "[-128, 127, 0, 1]"},
      {"i64", "[-9223372036854775808, 9223372036854775807, 9007199254740993, 0]"},
      {"u64", "[18446744073709551615, 9223372036854775809, 1, 0]"},
      {"f16", R"([65504, 5.9604645e-08, -0.0, "-inf"])"},
      {"f8e4m3", R"([1.125, "nan", -448, 0])"},
      {"bf16", R"([1.0078125, "nan", -3, 0])"},
      {"f32", "[0.1, 1e-45, 3.4028235e+38, 123456792]"},
      {"f64", "[0.1, 5e-324, 1.7976931348623157e+308, -0.0]"},
      {"c64", R"([1, -2, 0.1, "inf", -0.0, 0, "nan", 3])"},
      {"c128", "[1, -2, 0.30000000000000004, 4, 5, 6, 7, 8]"},
  };
  std::string buffers = "buffers:\n";
  for (const auto& [type, list] : cases)
    buffers += fmt::format("  of_{0}: {{type: {0}, shape: [2, 2]}}\n", type);
  serve(buffers);
  const auto written_and_read = [&](const std::string& type, const std::string& list) {
    result("write", fmt::format(R"({{"buffer": "of_{}", "values": {}}})", type, list));
    return exchange(request("read", fmt::format(R"({{"buffer": "of_{}"}})", type)));
  };
  for (const auto& [type, list] : cases) EXPECT_THAT(written_and_read(type, list), HasSubstr(list));
  // The shortest form of this float, read as a double and then rounded, is its neighbour.
  EXPECT_THAT(written_and_read("f32", "[[7.038530691851209e-26, -0], [true, 2]]"),
              HasSubstr("[7.038530691851209e-26, -0.0, 1, 2]"));
}

TEST_F(ServeTest, BadParamsAreNamedAndChangeNothing) {
  serve(fill);
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {request("set", "[1]"), "by name"},
           {request("set", R"({"v": 1, "n": [1]})"), "param 'n' takes a number"},
           {request("set", R"({"v": "2,5"})"), "'2,5'"},
           {request("set", R"({"v": 1, "volume": 1})"), "volume"},
           {request("update_node"), "needs the param 'node'"},
           {request("update_node", R"({"node": "spill"})"), "spill"},
           {request("launch", R"({"count": -1})"), "whole number"},
           {request("launch", R"({"count": 18446744073709551615})"), "whole number"},
           {request("launch", R"({"step": 1})"), "true or false"},
           {request("launch", R"({"cuont": 1})"), "no param 'cuont'; it takes count, step"},
           {request("read", R"({"buffer": 1})"), "must be a string"},
           {request("read", R"({"buffer": "z"})"), "'z'"},
           {request("write", R"({"buffer": "y"})"), "either 'values' or 'path'"},
           {request("write", R"({"buffer": "y", "values": [1]})"), "takes 2 values, not 1"},
           {request("write", R"({"buffer": "y", "values": [1, 2.5]})"), "value 1 for buffer 'y' is 2.5"},
           {request("write", R"({"buffer": "y", "values": [1, 2147483648]})"), "does not fit i32"},
           {request("write", R"({"buffer": "y", "path": "missing.npy"})"), "missing.npy"},
           {request("reset", R"({"buffers": "y"})"), "a list of names"},
           {request("stats", R"({"all": true})"), "it takes none"},
       }) {
    EXPECT_EQ(expect_error(line, -32602, cause)["fatal"], false);
  }
  EXPECT_EQ(read("y"), (json{0, 0}));
  EXPECT_EQ(step("y"), (json{7, 7}));
}

TEST_F(ServeTest, BadMessagesGetTheStandardCodesAndTheServerGoesOn) {
  serve(fill);
  expect_error("{not json\n", -32700, "not JSON");
  expect_error("\"\xFF\xFE\"\n", -32700, "UTF-8");
  expect_error("1e999\n", -32700, "overflow");
  expect_error(std::string("{}\0{}\n", 6), -32700, "NUL");
  expect_error(std::string(100'000, '[') + "\n", -32700, "limit of 64");
  expect_error("[]\n", -32600, "empty");
  expect_error("7\n", -32600, "must be an object");
  expect_error("{\"id\": 1, \"method\": \"stats\"}\n", -32600, "jsonrpc");
  expect_error("{\"jsonrpc\": \"2.0\", \"method\": 1}\n", -32600, "'method'");
  expect_error(replaced(request("stats"), "1", "[1]"), -32600, "'id'");
  expect_error(request("stats", "\"all\""), -32600, "'params'");
  expect_error(request("lunch"), -32601, "no method 'lunch'");
  expect_error(request(R"(\")" + std::string(100, '[')), -32601, "no method");
  EXPECT_EQ(step("y"), (json{7, 7}));
}

TEST_F(ServeTest, ALineOverTheLimitIsSkipped) {
  serve(fill);
  expect_error(std::string((64U << 20U) + 1, ' ') + "\n", -32600, "limit of 64 MiB");
  EXPECT_EQ(step("y"), (json{7, 7}));
}

TEST_F(ServeTest, IdsComeBackAsTheyWereSent) {
  serve(fill);
  for (const std::string id : {"null", "-3", "1.5", "18446744073709551615", R"("a\"é")"}) {
    EXPECT_THAT(exchange(replaced(request("launch"), "1", id)),
                R"({"jsonrpc": "2.0", "id": )" + id + ", \"result\": {}}\n");
  }
}

TEST_F(ServeTest, NotificationsRunUnansweredAloneAndInBatches) {
  serve(fill);
  const std::string launch = R"({"jsonrpc": "2.0", "method": "launch"})";
  const std::string stats = R"({"jsonrpc": "2.0", "method": "stats", "id": "s"})";
  server->send(fmt::format("{0}\r\n\n[{0}, {0}]\n{1}\n", launch, replaced(launch, "launch", "lunch")));
  json replies = json::parse(exchange(fmt::format("[{}, 1, {}]\n", launch, stats)));
  ASSERT_EQ(replies.size(), 2);
  EXPECT_EQ(replies[0]["error"]["code"], -32600);
  EXPECT_EQ(replies[0].at("id"), nullptr);
  EXPECT_EQ(replies[1]["result"]["launches"], 4);

  server->send(stats);
  server->close_input();
  const Finished finished = server->finish();
  EXPECT_EQ(json::parse(finished.out)["id"], "s");
  EXPECT_THAT(finished.err, HasSubstr("the notification 'lunch' failed"));
}

TEST_F(ServeTest, AFailedLaunchNamesItsNodeAndNothingPrintedBreaksTheProtocol) {
  serve(
      fill +
          "  - {host: print, args: [12345]}\n  - {host: show}\n  - {id: end, host: finish_with, args: [v]}\n",
      {"--plugin", HOTGRAPH_PROBE_PLUGIN});
  EXPECT_EQ(expect_error(request("launch"), -32003, "returned 7"), R"({"fatal": false, "node": "end"})"_json);
  EXPECT_THAT(server->err.until("hello"), HasSubstr("12345"));
  result("set", R"({"v": 0})");
  EXPECT_EQ(step("y"), (json{0, 0}));
}

TEST_F(ServeTest, AGpuFaultIsMarkedFatalFromThenOn) {
  pipeline(fill);
  if (run()["backend"] != "cuda") GTEST_SKIP() << "needs a GPU";
  serve(replaced(saxpy, "[n, a, x, y]", "[n, a, x, null]"));
  EXPECT_EQ(json::parse(exchange(request("launch")))["error"]["data"]["fatal"], true);
  EXPECT_EQ(json::parse(exchange(request("read", R"({"buffer": "y"})")))["error"]["data"]["fatal"], true);
}

TEST_F(ServeTest, ItEndsOnCtrlCAndWhenItsReaderGoes) {
  serve(fill);
  result("stats");
  server->signal(SIGINT);
  EXPECT_EQ(server->finish().status, 130);

  serve(fill);
  server->out.close();
  server->send(request("launch", R"({"count": 1e15})"));
  const Finished finished = server->finish();
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.err, HasSubstr("Broken pipe"));
}

}  // namespace
}  // namespace hotgraph::test
