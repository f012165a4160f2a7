#pragma once

#include <memory>
#include <string>
#include <string_view>

struct evp_md_ctx_st;

namespace hotgraph::jit {

/// SHA-256 of a sequence of fields. `("ab", "c")` and `("a", "bc")` give different digests.
class Digest {
 public:
  Digest();

  Digest& add(std::string_view field);
  /// 64 hexadecimal digits. Nothing can be added afterwards.
  [[nodiscard]] std::string finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

}  // namespace hotgraph::jit
