#include "engine/instance/file_loader.hpp"

#include <fmt/core.h>

#include <utility>

namespace hotgraph::detail {
namespace {

/// Up to this size, a queued write is quicker than a wait for the copy.
constexpr std::size_t largest_queued_file = std::size_t{1} << 20;

template <class Step>
auto naming_buffer(const ir::Buffer& buffer, const Step& step) {
  try {
    return step();
  } catch (const InputError& error) {
    fail(buffer.file->position, fmt::format("buffer '{}': {}", buffer.name, error.message()));
  }
}

runtime::Op copy_between(const runtime::Span& from, const runtime::Span& to) {
  return {runtime::CopyOp{from.memory->kind(), to.memory->kind(), from, to}, true};
}

}  // namespace

io::TensorChoice tensors_of(const ir::Buffer& buffer) {
  return {buffer.tensors, buffer.file && buffer.file->stack, buffer.name};
}

void FileLoader::fill(const ir::Buffer& buffer, const Shape& shape, const runtime::Span& to) {
  if (to.bytes <= largest_queued_file) return prepare(buffer, shape, to)();
  naming_buffer(buffer, [&] {
    const io::FileArray array =
        files_.open(buffer.file->path, {buffer.type, shape, buffer.structure}, tensors_of(buffer));
    if (session_.target().interpreted || to.memory->kind() == MemoryKind::pinned)
      return array.read_into({to.address(), to.bytes});
    upload(array, to);
  });
}

std::function<void()> FileLoader::prepare(const ir::Buffer& buffer, const Shape& shape,
                                          const runtime::Span& to) {
  if (to.bytes <= largest_queued_file) {
    Array array = naming_buffer(buffer, [&] {
      return files_.open(buffer.file->path, {buffer.type, shape, buffer.structure}, tensors_of(buffer))
          .read();
    });
    return [&session = session_, to, bytes = std::move(array.bytes)] { session.queue().write(to, bytes); };
  }
  const runtime::Span spare{allocate_spare(to), 0, to.bytes};
  fill(buffer, shape, spare);
  return [&session = session_, name = buffer.name, copy = copy_between(spare, to)] {
    session.queue().run(name, copy);
  };
}

std::shared_ptr<runtime::Memory> FileLoader::allocate_spare(const runtime::Span& like) const {
  try {
    return session_.allocate(like.memory->name(), MemoryKind::device, like.bytes);
  } catch (const DeviceError& error) {
    if (error.fatal()) throw;
    // A model may take more than half of the GPU.
    return session_.allocate(like.memory->name(), MemoryKind::pinned, like.bytes);
  }
}

void FileLoader::upload(const io::FileArray& array, const runtime::Span& to) {
  if (!queue_) queue_ = session_.backend().create_queue();
  array.read_pieces([&](const io::FileArray::Piece& piece) {
    auto& [block, other] = blocks_[piece.lane];
    std::swap(block, other);
    if (block.copied) block.copied->wait();
    if (!block.memory)
      block.memory = session_.allocate("(file)", MemoryKind::pinned, io::FileArray::piece_bytes);
    piece.read({block.memory->address(), piece.bytes});
    const std::lock_guard lock{queue_mutex_};
    queue_->run(to.memory->name(), copy_between({block.memory, 0, piece.bytes},
                                                {to.memory, to.offset + piece.offset, piece.bytes}));
    block.copied = queue_->fence();
  });
  queue_->fence()->wait();
}

}  // namespace hotgraph::detail
