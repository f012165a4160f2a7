#include "tests/benchmarks/graphs/support/peer.hpp"

#include <stdexcept>

namespace hotgraph::bench {

Peer::Peer(std::string name) : name_(std::move(name)) {
  try {
    child_.emplace(std::vector<std::string>{"python3", "-B",
                                            HOTGRAPH_SOURCE_DIR "/tests/benchmarks/graphs/peers.py", name_});
  } catch (const std::runtime_error&) {
    version_ = "";
  }
}

const std::string& Peer::version() {
  try {
    if (!version_) version_ = child_->read_line();
  } catch (const std::runtime_error&) {
    version_ = "";
  }
  return *version_;
}

double Peer::ask(const std::string& request) {
  child_->send(request);
  const std::string answer = child_->read_line();
  require(!answer.starts_with('!'), answer.substr(1));
  return std::stod(answer);
}

}  // namespace hotgraph::bench
