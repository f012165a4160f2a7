#include "engine/runner/frames/frame_path.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include "engine/runner/frames/source_files.hpp"
#include "engine/runner/run/output_files.hpp"
#include "engine/runner/system/console.hpp"
#include "engine/runner/system/descriptor.hpp"
#include "hotgraph/array_files.hpp"
#include "runtime/support/ascii.hpp"
#include "runtime/support/files.hpp"

namespace hotgraph::runner {
namespace {

namespace fs = std::filesystem;

/// `list` has a space before and after each extension.
bool has_extension(const std::string& file, std::string_view list) {
  const std::string extension = lower_case(fs::path(file).extension());
  return list.find(' ' + extension + ' ') != std::string_view::npos;
}

/// To take such a file for raw frames would give garbage, and no error.
void refuse_encoded(const std::string& file) {
  if (has_extension(file,
                    " .mp4 .m4v .mkv .mov .avi .webm .mpg .mpeg .ts .mts .m2ts .flv .wmv .ogv .3gp .mxf "
                    ".mjpeg .mjpg .h264 .264 .h265 .265 .hevc .ivf .y4m .nut .gif .wav .aiff .flac .mp3 .ogg "
                    ".opus .aac .m4a .wma "))
    throw InputError("hotgraph has no codecs; pipe raw frames through ffmpeg, with '-' for the path");
  if (has_extension(file, " .gz .bz2 .xz .zst .lz4 .zip .7z .tar .h5 .hdf5 "))
    throw InputError(
        "such a file packs its contents; pipe raw frames from or to a program for it, with '-' for the path");
  if (has_extension(
          file, " .npy .npz .safetensors .png .pgm .ppm .jpg .jpeg .bmp .tif .tiff .webp .csv .tsv .txt ")) {
    throw InputError(
        "such a file holds one frame; put {launch} in the path, or name a file of raw frames, such as "
        "clip.raw");
  }
}

bool has_printf_hole(std::string_view path) {
  const std::size_t after_width = path.find_first_not_of("%0123456789", path.rfind('%'));
  return after_width != std::string_view::npos && path[after_width] == 'd';
}

}  // namespace

FramePath::FramePath(Side side, const Assignment& flag, const Graph& graph, ParamValues names)
    : buffer_(flag.name),
      label_(fmt::format("--frames-{} {}={}", side == Side::source ? "in" : "out", flag.name, flag.text)) {
  const BufferInfo buffer = describe(graph);
  try {
    text_.emplace(flag.text, std::move(names));
    classify(side);
    side == Side::source ? check_source() : check_sink(buffer);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", label_, error.what()));
  }
}

BufferInfo FramePath::describe(const Graph& graph) const try {
  BufferInfo buffer = graph.describe(buffer_);
  if (buffer.scratch)
    throw InputError(fmt::format("'{}' is a scratch buffer, which holds nothing between launches", buffer_));
  return buffer;
} catch (const InputError& error) {
  throw InputError(fmt::format("{}: {}", label_, error.what()));
}

void FramePath::classify(Side side) {
  const std::string path = text_->fill(0);
  std::error_code unknown;
  const fs::file_status status = fs::status(path, unknown);
  if (uses("launch")) {
    kind_ = Kind::numbered;
  } else if (path == "-") {
    kind_ = Kind::standard;
  } else if (fs::is_other(status)) {
    kind_ = Kind::pipe;
  } else if (fs::is_directory(status)) {
    throw InputError(
        fmt::format("that is a folder; name its frames, as in '{}'",
                    (fs::path(path) / (side == Side::source ? "*.png" : "{launch:04d}.png")).string()));
  } else if (!fs::exists(status) && has_printf_hole(path)) {
    throw InputError("to number the files, write {launch:04d} where ffmpeg has %04d");
  } else if (fs::exists(status) ||
             path.find_first_of(side == Side::source ? "*?[" : "*?") == std::string::npos) {
    kind_ = Kind::raw_file;
    refuse_encoded(path);
  } else if (side == Side::source) {
    kind_ = Kind::glob;
    matches_ = source_files::matching(path);
    if (matches_.empty()) throw InputError("no file matches");
  } else {
    throw InputError("a sink cannot be a glob; put {launch} in the path");
  }
}

void FramePath::check_source() const {
  if (kind_ == Kind::standard || access(file().c_str(), R_OK) == 0) return;
  const std::error_code cause = last_error();
  const bool starts_at_one = kind_ == Kind::numbered && access(file(1).c_str(), F_OK) == 0;
  throw InputError(
      fmt::format("cannot read '{}': {}{}", file(), cause.message(),
                  starts_at_one ? "; `launch` counts from 0, so write {launch+1}, or use a glob" : ""));
}

void FramePath::check_sink(const BufferInfo& buffer) const {
  if (is_live()) return;
  if (is_series() && !is_raw_frame(file())) check_savable(file(), buffer.type, buffer.shape);
  // A raw file is written in place, so its folder may be read-only, or it may have none, like /dev/fd/3.
  if (is_series() || is_read_only(file()) || access(file().c_str(), W_OK) != 0) (void)writable_target(file());
}

std::string FramePath::file(std::uint64_t frame) const {
  if (kind_ == Kind::glob) return frame < matches_.size() ? matches_[frame] : "";
  return text_->fill(static_cast<std::int64_t>(frame));
}

std::vector<FramePath> frame_paths(FramePath::Side side, const Options& options, const Graph& graph,
                                   const ParamValues& point) {
  const ParamValues names = path_names(graph.describe().params, point);
  std::vector<FramePath> paths;
  for (const Assignment& flag :
       side == FramePath::Side::source ? options.frames.sources : options.frames.sinks)
    paths.emplace_back(side, flag, graph, names);
  return paths;
}

bool is_raw_frame(const std::string& file) { return has_extension(file, " .raw .yuv .rgb .gray .dat "); }

void claim_frames(const Options& options, const Graph& graph, const Sweep& sweep, FileClaims& claims) {
  if (!options.frames.any()) return;
  if (options.engine.communicator.size() > 1) {
    throw InputError(
        "frames need a graph that runs as one rank\n"
        "note: use --split-sweep, or HOTGRAPH_ALONE=1, with which each process runs by itself");
  }
  for (std::size_t index = 0; index < sweep.size(); ++index) {
    const ParamValues point = sweep.point(index);
    // Paths that clash mostly do so from the start.
    std::uint64_t frames = std::clamp<std::size_t>(5000 / sweep.size(), 2, 1000);
    for (const auto side : {FramePath::Side::source, FramePath::Side::sink}) {
      const bool is_source = side == FramePath::Side::source;
      if (!is_source) frames = std::min(frames, options.run.launches.value_or(frames));
      for (const FramePath& path : frame_paths(side, options, graph, point)) {
        if (sweep.size() > 1 && path.is_live() && path.file() != "/dev/null")
          throw InputError(path.label() +
                           ": a sweep plays the frames once for each point, so it needs files");
        if (is_source) source_files::protect(path);
        frames = std::max<std::uint64_t>(frames, path.matches());
        const std::string who = path.label() + (point.empty() ? "" : " at " + to_string(point));
        for (std::uint64_t k = 0; !path.is_live() && k < (path.is_series() ? frames : 1); ++k) {
          const std::string file = path.file(k);
          if (is_source && access(file.c_str(), F_OK) != 0) {
            frames = k;
            break;
          }
          claims.add(file, {is_source ? FileClaims::Role::source : FileClaims::Role::sink, who, index});
        }
      }
    }
  }
}

void refuse_params_in_paths(const Options& options, const Graph& graph) {
  const std::vector<ParamInfo> params = graph.describe().params;
  for (const auto side : {FramePath::Side::source, FramePath::Side::sink}) {
    for (const FramePath& path : frame_paths(side, options, graph, {})) {
      const auto used =
          std::ranges::find_if(params, [&](const ParamInfo& param) { return path.uses(param.name); });
      if (used == params.end()) continue;
      throw InputError(
          fmt::format("{}: under 'serve' and --watch, the param '{}' may change while the frames "
                      "flow, so the path cannot use it; write its value there",
                      path.label(), used->name));
    }
  }
}

void refuse_shared_streams(const std::vector<FramePath>& sources, const std::vector<FramePath>& sinks) {
  std::map<std::pair<dev_t, ino_t>, const FramePath*> users;
  for (const std::vector<FramePath>* side : {&sources, &sinks}) {
    const int standard = side == &sources ? STDIN_FILENO : console::frames_descriptor();
    for (const FramePath& path : *side) {
      struct stat file {};
      const bool is_standard = path.kind() == FramePath::Kind::standard;
      if (path.is_series() || (is_standard ? fstat(standard, &file) : stat(path.file().c_str(), &file)) != 0)
        continue;
      const auto [first, is_new] = users.try_emplace({file.st_dev, file.st_ino}, &path);
      if (!is_new && (S_ISFIFO(file.st_mode) || (S_ISREG(file.st_mode) && side == &sinks))) {
        throw InputError(fmt::format("{} and {} are the same {}", first->second->label(), path.label(),
                                     S_ISFIFO(file.st_mode) ? "pipe" : "file"));
      }
    }
  }
}

}  // namespace hotgraph::runner
