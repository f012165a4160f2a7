#include "compiler/jit/cache/digest.hpp"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <array>
#include <cstdint>

#include "hotgraph/error.hpp"

namespace hotgraph::jit {
namespace {

void check(bool succeeded) {
  if (!succeeded) throw Error("OpenSSL cannot compute SHA-256");
}

}  // namespace

Digest::Digest() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  check(context_ && EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) == 1);
}

Digest& Digest::add(std::string_view field) {
  const std::uint64_t size = field.size();
  check(EVP_DigestUpdate(context_.get(), &size, sizeof size) == 1 &&
        EVP_DigestUpdate(context_.get(), field.data(), field.size()) == 1);
  return *this;
}

std::string Digest::finish() {
  std::array<unsigned char, 32> bytes{};
  check(EVP_DigestFinal_ex(context_.get(), bytes.data(), nullptr) == 1);
  return fmt::format("{:02x}", fmt::join(bytes, ""));
}

}  // namespace hotgraph::jit
