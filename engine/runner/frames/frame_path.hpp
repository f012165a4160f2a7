#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "engine/runner/options.hpp"
#include "engine/runner/run/path_names.hpp"

namespace hotgraph::runner {

class FileClaims;
class Sweep;

/// What one `--frames-in` or `--frames-out` names.
class FramePath {
 public:
  enum class Side : std::uint8_t { source, sink };
  enum class Kind : std::uint8_t {
    standard,  ///< `-`
    pipe,      ///< A FIFO or a device.
    raw_file,
    numbered,
    glob,
  };

  /// Opens nothing. Throws an `InputError` that quotes the flag if the buffer or the path will not do.
  FramePath(Side side, const Assignment& flag, const Graph& graph, ParamValues names);

  [[nodiscard]] const std::string& buffer() const { return buffer_; }
  /// Throws an `InputError` that quotes the flag if the buffer will not do, as after a reload that renames
  /// it.
  [[nodiscard]] BufferInfo describe(const Graph& graph) const;
  [[nodiscard]] bool uses(const std::string& name) const { return text_->uses(name); }
  [[nodiscard]] Kind kind() const { return kind_; }
  /// Whether each frame has a file of its own.
  [[nodiscard]] bool is_series() const { return kind_ == Kind::numbered || kind_ == Kind::glob; }
  /// Whether it can be read or written only once, at the pace of another program.
  [[nodiscard]] bool is_live() const { return kind_ == Kind::standard || kind_ == Kind::pipe; }
  /// The flag as it was typed, to begin a message with.
  [[nodiscard]] const std::string& label() const { return label_; }

  /// The file that holds that frame. It is empty past a glob's last match.
  [[nodiscard]] std::string file(std::uint64_t frame = 0) const;
  [[nodiscard]] std::size_t matches() const { return matches_.size(); }

 private:
  void classify(Side side);
  void check_source() const;
  void check_sink(const BufferInfo& buffer) const;

  std::string buffer_;
  std::string label_;
  std::optional<PathTemplate> text_;
  Kind kind_{};
  std::vector<std::string> matches_;
};

/// Those of one side, at a point of a sweep.
[[nodiscard]] std::vector<FramePath> frame_paths(FramePath::Side side, const Options& options,
                                                 const Graph& graph, const ParamValues& point);

/// Whether a file of a series holds the frame's bytes alone, though its name is not that of a data file.
[[nodiscard]] bool is_raw_frame(const std::string& file);

/// Checks the sources and sinks at every point, and claims their files. Throws `InputError`.
void claim_frames(const Options& options, const Graph& graph, const Sweep& sweep, FileClaims& claims);

/// For a live session: throws `InputError` if a source's or a sink's path uses a param, which it would not
/// follow.
void refuse_params_in_paths(const Options& options, const Graph& graph);

/// Throws `InputError` if two would share a pipe, or a sink the raw file of another, under whatever names.
void refuse_shared_streams(const std::vector<FramePath>& sources, const std::vector<FramePath>& sinks);

}  // namespace hotgraph::runner
