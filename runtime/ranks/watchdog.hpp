#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <thread>

namespace hotgraph::ranks {

/// Detects a message whose peer never arrives. The sender, on the host or the device, stores a ticket in a
/// shared word when it starts, and 0 when it is done. Thread-safe.
class Watchdog {
 public:
  using Seconds = std::chrono::duration<double>;
  /// Called once, on the watchdog's thread, with what the ticket was made for.
  using Expired = std::function<void(const std::string&)>;

  /// `word` must outlive it.
  Watchdog(std::uint32_t& word, Seconds limit, Expired expired);

  /// The same for the same text, and never 0.
  [[nodiscard]] std::uint32_t ticket(const std::string& text);

 private:
  void watch(const std::stop_token& stop);

  std::uint32_t& word_;
  Seconds limit_;
  Expired expired_;
  std::mutex mutex_;
  std::map<std::string, std::uint32_t> tickets_;
  std::jthread thread_;
};

/// `HOTGRAPH_MESSAGE_TIMEOUT`, or ten minutes. Throws `InputError` for anything but a positive number.
[[nodiscard]] Watchdog::Seconds message_timeout();

}  // namespace hotgraph::ranks
