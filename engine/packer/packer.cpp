#include "hotgraph/pack.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "compiler/jit/cache/digest.hpp"
#include "compiler/nodes/kinds.hpp"
#include "dsl/limits.hpp"
#include "dsl/yaml/parse.hpp"
#include "engine/instance/data_files.hpp"
#include "engine/instance/draft.hpp"
#include "engine/io/input_file.hpp"
#include "engine/io/packed_data.hpp"
#include "engine/pack/pack_file.hpp"
#include "engine/packer/needed_code.hpp"
#include "runtime/cpu/cpu_backend.hpp"
#include "runtime/support/files.hpp"
#include "runtime/support/sort_unique.hpp"
#include "runtime/support/thread_pool.hpp"

namespace hotgraph {
namespace detail {
namespace {

constexpr std::size_t most_packed_points = 4096;

std::vector<int> parse_architectures(const std::vector<std::string>& names) {
  std::vector<int> numbers;
  for (const std::string& name : names) {
    const std::optional<jit::Architecture> parsed = jit::parse_architecture(name);
    if (!parsed || !name.starts_with("sm_"))
      throw InputError(fmt::format("'{}' is not an architecture; write one like sm_90", name));
    if (parsed->scope != jit::Architecture::Scope::general) {
      throw InputError(
          fmt::format("pack for sm_{}, and put -arch={} in the 'options' of the module that needs it",
                      parsed->number, name));
    }
    numbers.push_back(parsed->number);
  }
  if (numbers.empty()) throw InputError("a pack needs at least one architecture, such as sm_90");
  sort_unique(numbers);
  return numbers;
}

/// Other files are zip archives too, such as `.npz` files and PyTorch's checkpoints.
bool is_earlier_pack(const std::filesystem::path& file) try {
  return file.extension() == hgpack::extension || hgpack::read_pack(file) != nullptr;
} catch (const InputError&) {
  return false;
}

class Packer {
 public:
  Packer(std::shared_ptr<EngineState> engine, const std::filesystem::path& file, const PackOptions& options)
      : engine_(std::move(engine)), options_(options) {
    if (hgpack::is_pack(file)) throw InputError(fmt::format("'{}' is a pack already", file.string()));
    if (engine_->options().communicator.size() > 1) throw InputError("a pack is made by one rank alone");
    if (options.with_data && !options.inputs.empty())
      throw InputError("only the data files that the pipeline names can be packed, and not other inputs");
    read(file);
    list_points();
  }

  PackReport write(const std::filesystem::path& output) {
    refuse_to_overwrite(output);
    std::vector<jit::Target> targets;
    for (const int number : parse_architectures(options_.architectures)) {
      targets.push_back({.architecture = number, .programmatic_launch = true, .is_for_pack = true});
      pack_.code.cuda_major = std::max(pack_.code.cuda_major, engine_->compiler().cuda_major(targets.back()));
    }
    PackReport report;
    for (const jit::Target& target : targets) {
      report.targets.push_back(fmt::format("sm_{}", target.architecture));
      noting_target(report.targets.back(), [&] { find_code(target, &target == targets.data()); });
    }
    const jit::Target cpu{.architecture = cpu::open_backend({})->device().architecture,
                          .interpreted = true,
                          .is_for_pack = true};
    const bool has_cpu = unless_cpu_fails([&] { find_code(cpu, false); });
    for (std::size_t k = 0; k < targets.size(); ++k)
      noting_target(report.targets[k], [&] { needed_.build(*engine_, targets[k], pack_.code, inputs_); });
    if (has_cpu && unless_cpu_fails([&] { needed_.build(*engine_, cpu, pack_.code, inputs_); }))
      report.targets.emplace_back("cpu");

    refuse_to_overwrite(output);
    const std::map<std::string, std::string> data =
        options_.with_data ? read_data() : std::map<std::string, std::string>{};
    const std::string bytes = hgpack::encode_pack(pack_, data);
    write_file(output, {bytes});
    return {bytes.size(), std::move(report.targets), pack_.code.modules.size(), pack_.code.kernels.size(),
            data.size(),  unpacked_files()};
  }

 private:
  using Path = std::filesystem::path;

  [[nodiscard]] std::string spelling(const Path& path) const { return dsl::spelling(path, folder_); }

  /// Each file is read once, so that what is packed is what was compiled.
  void read(const Path& file) {
    folder_ = hgpack::folder_of(file);
    const auto read_text = [this](const Path& path, jit::Blob& text) {
      inputs_.push_back(path);
      if (hgpack::is_pack(path))
        throw InputError(fmt::format("'{}' is a pack, which cannot be imported", path.string()));
      text = std::make_shared<const std::string>(read_file(path, dsl::limits::file_bytes));
      return dsl::parse_yaml(path.lexically_normal(), *text);
    };
    const dsl::Bundle bundle{[&](const Path& path) { return read_text(path, pack_.imports[spelling(path)]); },
                             [this](const Path& path) { return *named_data_.insert(path).first; }};
    pack_.name = file.filename();
    Origin origin{.directory = folder_, .root = read_text(file, pack_.pipeline)};
    definition_.document = dsl::read_document(nodes::all_kinds(), *origin.root, origin.directory, mistakes_,
                                              definition_.imports, &bundle);
    definition_.origin = std::make_shared<const Origin>(std::move(origin));
  }

  void list_points() {
    const GraphSpec first = make_spec(definition_, {options_.params, options_.inputs}, mistakes_);
    pack_.params = {first.overrides.params.begin(), first.overrides.params.end()};
    points_ = {first};
    for (const auto& [name, values] : options_.over) {
      const dsl::Param& param = find_param(*definition_.document, name);
      std::vector<Value> seen{pack_.params.contains(name) ? pack_.params.at(name) : param.default_value};
      const std::size_t earlier = points_.size();
      for (const Value given : values) {
        const Value value = dsl::accept_value(param, given);
        if (std::ranges::count(seen, value) > 0) continue;
        seen.push_back(value);
        if (points_.size() + earlier > most_packed_points)
          throw InputError(
              fmt::format("the values to pack have more than {} combinations", most_packed_points));
        for (std::size_t k = 0; k < earlier; ++k)
          points_.emplace_back(GraphSpec{points_[k]}).set_param(name, value);
      }
    }
  }

  /// Takes each point through the passes, with optimizations and without, since loops then have other
  /// kernels.
  void find_code(const jit::Target& target, bool checks_defaults) {
    std::mutex mutex;
    parallel_for(points_.size(), [&](std::size_t point) {
      Session session = Session::dry_for(engine_, target);
      RankValidator ranks{engine_->options().communicator};
      passes::CodeStore code;
      for (const bool optimize : {true, false}) {
        GraphSpec spec = points_[point];
        spec.overrides.optimize = optimize;
        Draft draft{session, std::move(spec), nullptr, ranks, code, mistakes_};
        try {
          draft.run_passes(checks_defaults && point == 0 && optimize ? "bind" : "fuse");
          draft.compilation.diagnostics.throw_if_any();
        } catch (Error& error) {
          const auto& params = points_[point].overrides.params;
          if (point > 0) error.add_note("with " + to_string(ParamValues{params.begin(), params.end()}));
          throw;
        }
        const ir::Plan& plan = draft.program->plan;
        const std::scoped_lock lock{mutex};
        needed_.add(plan);
        if (optimize) note_data(plan);
      }
    });
  }

  void note_data(const ir::Plan& plan) {
    for (const std::vector<DataFile>& group : declared_files_with_shards(plan)) {
      for (const DataFile& file : group) {
        data_[group.front().path].insert(file.path);
        inputs_.push_back(file.path);
      }
    }
    for (const DataFile& file : files_of_nodes(plan)) {
      if (file.use == DataFile::Use::load) inputs_.push_back(file.path);
    }
  }

  /// Each file lies, with its shards, in a folder that is named after their contents. So a graph never takes
  /// another file for its own once its pack has been replaced.
  std::map<std::string, std::string> read_data() {
    std::erase_if(data_, [&](const auto& group) {
      if (named_data_.contains(group.first)) return false;
      engine_->warn(fmt::format("'{}' is not packed, since each rank has its own", spelling(group.first)));
      return true;
    });
    std::uint64_t total = 0;
    for (const auto& group : data_) {
      for (const Path& file : group.second) total += io::InputFile{file}.size();
    }
    if (total > io::most_pack_bytes) {
      throw InputError(
          fmt::format("the data files take {} MiB, and the limit for a pack is {} MiB; ship them beside it",
                      total >> 20U, io::most_pack_bytes >> 20U));
    }
    std::map<std::string, std::string> entries;
    for (const auto& [first, files] : data_) {
      jit::Digest digest;
      std::map<std::string, std::string> contents;
      for (const Path& file : files) {
        const std::string name = file.lexically_relative(first.parent_path());
        digest.add(name).add(contents[name] = read_file(file, io::most_pack_bytes));
      }
      const std::string folder = fmt::format("{}{:.16}/", io::pack_data_folder, digest.finish());
      pack_.data[spelling(first)] = folder + first.filename().string();
      for (auto& [name, bytes] : contents) entries[folder + name] = std::move(bytes);
    }
    return entries;
  }

  [[nodiscard]] std::vector<std::string> unpacked_files() const {
    std::vector<std::string> names;
    for (const Path& file : named_data_) {
      if (data_.contains(file) && !options_.with_data) names.push_back(spelling(file));
    }
    return names;
  }

  void refuse_to_overwrite(const Path& output) {
    if (std::error_code unknown; std::filesystem::is_regular_file(output, unknown) &&
                                 !std::filesystem::is_empty(output, unknown) && !is_earlier_pack(output))
      throw InputError(fmt::format("the pack would overwrite '{}', which is not a pack", output.string()));
    sort_unique(inputs_);
    for (const Path& input : inputs_) {
      if (std::error_code absent; std::filesystem::equivalent(output, input, absent))
        throw InputError(
            fmt::format("the pack would overwrite '{}', which the pipeline needs", output.string()));
    }
  }

  template <class Step>
  static void noting_target(const std::string& target, const Step& step) {
    try {
      step();
    } catch (PipelineError& error) {
      error.add_note("while packing for " + target);
      throw;
    }
  }

  /// Code for a GPU alone, such as a cubin, is no reason to refuse the pack.
  template <class Step>
  bool unless_cpu_fails(const Step& step) {
    try {
      step();
      return true;
    } catch (const PipelineError& error) {
      engine_->warn(
          fmt::format("the pack will not run on the CPU backend: {}",
                      error.diagnostics().empty() ? error.message() : error.diagnostics().front().message));
      return false;
    }
  }

  std::shared_ptr<EngineState> engine_;
  const PackOptions& options_;
  std::string folder_;
  Definition definition_;
  Diagnostics mistakes_;           ///< Of reading it.
  std::vector<GraphSpec> points_;  ///< The first has the defaults.
  NeededCode needed_;
  std::map<Path, std::set<Path>> data_;  ///< Each file that a pipeline names, with itself and its shards.
  std::set<Path> named_data_;            ///< As written, with any `{rank}`.
  std::vector<Path> inputs_;
  hgpack::Pack pack_;
};

}  // namespace
}  // namespace detail

PackReport pack(Engine& engine, const std::filesystem::path& file, const std::filesystem::path& output,
                const PackOptions& options) {
  return detail::Packer{detail::engine_state(engine), file, options}.write(output);
}

}  // namespace hotgraph
