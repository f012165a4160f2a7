#pragma once

#include <fmt/format.h>

#include <cstdint>
#include <string>
#include <vector>

#include "hotgraph/types.hpp"

namespace hotgraph::test {

struct Tensor {
  std::string name;
  std::string dtype;
  Shape shape;
  std::string bytes;
};

template <class T>
Tensor tensor(std::string name, std::string dtype, const std::vector<T>& values) {
  return {std::move(name),
          std::move(dtype),
          {std::ssize(values)},
          {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
}

/// The bytes of a `.safetensors` file, whatever the header says.
inline std::string safetensors_with_header(const std::string& header, const std::string& data) {
  const std::uint64_t length = header.size();
  return std::string{reinterpret_cast<const char*>(&length), sizeof length} + header + data;
}

inline std::string safetensors(const std::vector<Tensor>& tensors) {
  std::string header = R"({"__metadata__":{"format":"pt"})";
  std::string data;
  for (const auto& [name, dtype, shape, bytes] : tensors) {
    header += fmt::format(R"(,"{}":{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", name, dtype,
                          fmt::join(shape, ","), data.size(), data.size() + bytes.size());
    data += bytes;
  }
  return safetensors_with_header(header + "}", data);
}

}  // namespace hotgraph::test
