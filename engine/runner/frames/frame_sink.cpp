#include "engine/runner/frames/frame_sink.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "engine/runner/frames/source_files.hpp"
#include "engine/runner/system/console.hpp"
#include "hotgraph/array_files.hpp"

namespace hotgraph::runner {
namespace {

/// At a stop, how long a pipe's reader may take no byte before its frames are given up.
constexpr std::chrono::milliseconds patience_with_reader{300};

Descriptor open_raw_file(const FramePath& path, int more_flags) {
  const std::filesystem::path file = path.file();
  std::error_code seen_by_open;
  std::filesystem::create_directories(file.parent_path(), seen_by_open);
  return Descriptor{open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | more_flags, 0666)};
}

console::OutputError cannot_write(const FramePath& path, const std::error_code& cause) {
  return console::OutputError(fmt::format("{}: cannot write: {}", path.label(), cause.message()));
}

void save_frame(const std::string& file, const HostArray& frame) {
  source_files::refuse_overwriting(file, "it");
  if (is_raw_frame(file))
    return save_text(file, {reinterpret_cast<const char*>(frame.bytes.data()), frame.bytes.size()});
  save_array(file, {frame.type, frame.shape, {frame.bytes.begin(), frame.bytes.end()}, frame.structure});
}

}  // namespace

FrameSink::FrameSink(FramePath path, Wakeup& wakeup) : path_(std::move(path)), wakeup_(wakeup) {
  if (path_.kind() == FramePath::Kind::raw_file && !open_raw_file(path_, 0))
    throw InputError(cannot_write(path_, last_error()).message());
  if (path_.kind() == FramePath::Kind::standard) stream_ = Descriptor{console::frames_descriptor()};
  is_opening_ = path_.kind() == FramePath::Kind::pipe;
  thread_.emplace([this](IoThread& thread) { run(thread); }, patience_with_reader);
}

void FrameSink::give(HostArray frame, std::uint64_t number, bool is_first) {
  {
    const std::lock_guard lock(mutex_);
    if (!failure_) backlog_.push_back({std::move(frame), number, is_first});
  }
  changed_.notify_one();
}

void FrameSink::empty_raw_file() {
  if (path_.kind() != FramePath::Kind::raw_file) return;
  // It is opened for each round, since the user may have renamed the last one's file to keep it.
  stream_ = open_raw_file(path_, O_TRUNC);
  if (!stream_) throw cannot_write(path_, last_error());
}

FrameSink::Status FrameSink::status() const {
  const std::lock_guard lock(mutex_);
  return {backlog_.size(), is_opening_ || !backlog_.empty(), failure_ != nullptr};
}

std::exception_ptr FrameSink::take_failure() {
  const std::lock_guard lock(mutex_);
  return std::exchange(failure_, nullptr);
}

void FrameSink::close() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  changed_.notify_one();
  thread_.reset();
  stream_ = Descriptor{};
}

void FrameSink::run(IoThread& thread) {
  std::unique_lock lock(mutex_);
  if (is_opening_) attempt(lock, [&] { stream_ = thread.open(path_.file(), O_WRONLY); });
  is_opening_ = false;
  for (;;) {
    wakeup_.notify();
    changed_.wait(lock, [this] { return is_closing_ || !backlog_.empty(); });
    if (backlog_.empty()) return;
    const Numbered& next = backlog_.front();
    attempt(lock, [&] { write(next, thread); });
    if (!failure_) backlog_.pop_front();
  }
}

void FrameSink::attempt(std::unique_lock<std::mutex>& lock, const std::function<void()>& action) {
  std::exception_ptr failure;
  lock.unlock();
  try {
    action();
  } catch (const std::system_error& error) {
    failure = std::make_exception_ptr(cannot_write(path_, error.code()));
  } catch (const console::OutputError&) {
    failure = std::current_exception();
  } catch (const std::exception& error) {
    failure = std::make_exception_ptr(Error(fmt::format("{}: {}", path_.label(), console::explain(error))));
  }
  lock.lock();
  failure_ = failure;
  if (failure_) backlog_.clear();
}

void FrameSink::write(const Numbered& next, IoThread& thread) {
  if (path_.is_series()) return save_frame(path_.file(next.number), next.frame);
  if (next.is_first) path_.is_live() ? widen_pipe(stream_.get(), next.frame.bytes.size()) : empty_raw_file();
  thread.write_all(stream_.get(), next.frame.bytes);
}

}  // namespace hotgraph::runner
