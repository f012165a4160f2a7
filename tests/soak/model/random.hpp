#pragma once

#include <initializer_list>
#include <random>
#include <vector>

namespace hotgraph::model {

/// Random choices. A seed gives the same ones on every platform, unlike the standard's distributions.
class Random {
 public:
  explicit Random(unsigned seed) : bits_(seed) {}

  [[nodiscard]] int below(std::size_t bound) { return static_cast<int>(bits_() % bound); }
  [[nodiscard]] bool one_in(std::size_t bound) { return below(bound) == 0; }
  template <class T>
  [[nodiscard]] T any_of(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  template <class T>
  [[nodiscard]] T any_of(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

  [[nodiscard]] unsigned seed() { return static_cast<unsigned>(bits_()); }

 private:
  std::mt19937 bits_;
};

}  // namespace hotgraph::model
