#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>

#include "compiler/ir/plan.hpp"
#include "engine/instance/session.hpp"
#include "engine/io/file_array.hpp"

namespace hotgraph::detail {

/// Which tensors of its file a buffer takes. It refers to the buffer.
[[nodiscard]] io::TensorChoice tensors_of(const ir::Buffer& buffer);

/// Fills buffers from their data files, for one instantiation, update or reset. A large file goes to the GPU
/// through a few pinned blocks, which several threads fill, so it is never all in host memory. The copies use
/// a queue of their own, and never wait for the graph's launches. Its calls throw `PipelineError` for a bad
/// file.
class FileLoader {
 public:
  explicit FileLoader(const Session& session) : session_(session) {}

  /// For memory that no queued work uses.
  void fill(const ir::Buffer& buffer, const Shape& shape, const runtime::Span& to);
  /// For memory that is in use. It reads the file into spare memory, and returns the step that queues a copy
  /// from there, so that a bad file changes nothing.
  [[nodiscard]] std::function<void()> prepare(const ir::Buffer& buffer, const Shape& shape,
                                              const runtime::Span& to);

 private:
  struct Block {
    std::shared_ptr<runtime::Memory> memory{};
    std::shared_ptr<runtime::Fence> copied{};
  };

  [[nodiscard]] std::shared_ptr<runtime::Memory> allocate_spare(const runtime::Span& like) const;
  void upload(const io::FileArray& array, const runtime::Span& to);

  const Session& session_;
  io::DataFiles files_;
  std::shared_ptr<runtime::Queue> queue_;
  std::mutex queue_mutex_;
  /// A lane fills one of its blocks while the other is copied.
  std::array<std::array<Block, 2>, io::FileArray::most_lanes> blocks_;
};

}  // namespace hotgraph::detail
