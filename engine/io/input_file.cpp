#include "engine/io/format.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

namespace hotgraph::io {

namespace fs = std::filesystem;

InputFile::InputFile(fs::path path) : path_(std::move(path)) {
  std::error_code error;
  const fs::file_status status = fs::status(path_, error);
  if (error) throw refusal(error.message());
  if (fs::is_directory(status)) throw refusal("it is a folder");
  // Opening a pipe could block, and a buffer's file is read again at each reset.
  if (!fs::is_regular_file(status)) throw refusal("it is not a regular file");
  stream_.open(path_, std::ios::binary);
  if (!stream_) throw refusal(std::generic_category().message(errno));
  // The open file is measured, since the path may have been replaced meanwhile.
  size_ = static_cast<std::uint64_t>(std::max<std::streamoff>(stream_.seekg(0, std::ios::end).tellg(), 0));
  rewind();
}

bool InputFile::try_read(std::span<std::byte> bytes) {
  if (bytes.size() > remaining()) return false;
  position_ += bytes.size();
  return stream_.read(reinterpret_cast<char*>(bytes.data()), std::ssize(bytes)).good();
}

void InputFile::read(std::span<std::byte> bytes) {
  if (!try_read(bytes)) throw refusal(stream_.bad() ? "input/output error" : "it is truncated");
}

std::string InputFile::read_text(std::size_t length) {
  if (length > remaining()) throw refusal("it is truncated");
  std::string text(length, '\0');
  read(std::as_writable_bytes(std::span{text}));
  return text;
}

void InputFile::rewind() {
  stream_.clear();
  stream_.seekg(0);
  position_ = 0;
}

InputError InputFile::refusal(std::string_view cause) const {
  return InputError(fmt::format("cannot read '{}': {}", path_.string(), cause));
}

}  // namespace hotgraph::io
