#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <list>
#include <thread>

#include "engine/runner/commands.hpp"
#include "engine/runner/serve/methods.hpp"
#include "engine/runner/serve/unix_socket.hpp"
#include "engine/runner/system/console.hpp"
#include "engine/runner/system/interrupts.hpp"

namespace hotgraph::runner {
namespace {

/// Answers lines until the input ends.
void converse(ServedGraph& served, int input, int output, const rpc::Send& send) {
  const rpc::Handler handle = [&](const rpc::Request& request) {
    return call_method(served, request, output);
  };
  rpc::LineReader reader(input, rpc::longest_line);
  while (const auto line = reader.next()) rpc::answer(*line, handle, send);
}

/// A connection has a thread of its own, so that it can stall without holding up the others.
class Client {
 public:
  Client(ServedGraph& served, Descriptor socket)
      : socket_(std::move(socket)), thread_([this, &served] { serve(served); }) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client() { hang_up(); }

  [[nodiscard]] bool finished() const { return finished_; }

 private:
  void serve(ServedGraph& served) {
    try {
      converse(served, socket_.get(), socket_.get(), [this](std::string_view text) {
        if (const auto error = write_all(socket_.get(), text)) throw Error(error.message());
      });
    } catch (const std::exception& error) {
      if (!interrupts::stop_status()) console::say("warning: lost a client: " + console::explain(error));
    }
    hang_up();
    finished_ = true;
  }

  /// Also wakes the thread from a read or a write.
  void hang_up() const { shutdown(socket_.get(), SHUT_RDWR); }

  Descriptor socket_;
  std::atomic<bool> finished_ = false;
  std::jthread thread_;
};

void serve_socket(ServedGraph& served, const std::string& path) {
  std::list<Client> clients;
  Listener listener(path);
  console::say(fmt::format("listening on {}", path));
  while (!interrupts::stop_status()) {
    Descriptor socket = listener.accept();
    clients.remove_if([](const Client& client) { return client.finished(); });
    try {
      if (socket) clients.emplace_back(served, std::move(socket));
    } catch (const std::system_error& error) {
      console::say("warning: turned a client away: " + error.code().message());
    }
  }
}

}  // namespace

Status serve_command(const Options& options) {
  Engine engine = make_engine(options, true);
  Graph graph = load_graph(engine, options.file, options.instantiate);
  ServedGraph served{graph, {.allow_rebuild = options.allow_rebuild}};
  const interrupts::CleanStop clean_stop(graph);
  if (options.socket) {
    serve_socket(served, *options.socket);
  } else {
    converse(served, STDIN_FILENO, console::results_descriptor(), console::print);
  }
  return Status::done;
}

}  // namespace hotgraph::runner
