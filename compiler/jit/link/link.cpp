#include "compiler/jit/link/link.hpp"

#include <fmt/core.h>

#include <utility>

#include "compiler/jit/binary/cubin_reader.hpp"
#include "compiler/jit/cache/digest.hpp"
#include "compiler/jit/text.hpp"

namespace hotgraph::jit {
namespace {

using runtime::Image;

std::vector<Image> to_images(std::vector<Code> codes) {
  std::vector<Image> images;
  images.reserve(codes.size());
  for (Code& code : codes) {
    images.push_back({code.format == Code::Format::ptx ? Image::Format::ptx : Image::Format::cubin,
                      std::move(code.name), std::move(code.bytes)});
  }
  return images;
}

bool is_cubin(std::string_view bytes) {
  try {
    return !read_cubin(bytes).is_relocatable;
  } catch (const InputError&) {
    return false;
  }
}

void check_linkable(const Unit& unit) {
  if (unit.code.format == Code::Format::cubin && !unit.is_relocatable) {
    fail(unit.position,
         fmt::format("'{}' is already linked, so it cannot be linked with other units", unit.code.name),
         "build it with -rdc=true, or give it a module of its own");
  }
}

std::string link(std::vector<Code> inputs, Linker linker, const Settings& settings, const Target& target,
                 Toolchain& toolchain) {
  const std::string architecture = std::to_string(target.architecture) + settings.architecture_suffix;
  Digest digest;
  digest.add("link").add(linker == Linker::culink ? "cuLink" : toolchain.nvjitlink_stamp());
  digest.add(architecture).add(join(settings.lto_options, "\n"));
  for (const Code& input : inputs) digest.add(input.bytes);
  const std::string key = digest.finish();
  if (auto cached = toolchain.cache().find(key); cached && cached->size() == 1)
    return std::move(cached->front());

  std::string cubin = linker == Linker::culink
                          ? target.driver_link(to_images(std::move(inputs))).bytes
                          : toolchain.nvjitlink().link(inputs, architecture, settings.lto_options);
  if (is_cubin(cubin)) toolchain.cache().store(key, {cubin});
  return cubin;
}

}  // namespace

void plan_link(const ModuleRequest& module, const Target& target, Toolchain& toolchain, Settings& settings) {
  if (!settings.lto) return;
  if (target.interpreted) {
    settings.lto = false;
  } else if (toolchain.choose_linker(target.architecture) == Linker::culink) {
    settings.lto = false;
    settings.warnings.push_back(fmt::format(
        "module '{}' is linked without link-time optimisation (LTO), which cuLink cannot do", module.name));
  } else {
    settings.relocatable = true;
  }
}

std::vector<Image> make_images(const ModuleRequest& module, std::vector<Unit> units, const Settings& settings,
                               const Target& target, Toolchain& toolchain) {
  const bool needs_link = !target.interpreted && (units.size() > 1 || units.front().is_relocatable);
  std::vector<Code> codes;
  for (Unit& unit : units) {
    if (needs_link) check_linkable(unit);
    codes.push_back(std::move(unit.code));
  }
  if (!needs_link) return to_images(std::move(codes));

  const Linker linker = toolchain.choose_linker(target.architecture);
  if (linker == Linker::culink && !target.driver_link) return {};
  try {
    return {{Image::Format::cubin, fmt::format("module '{}'", module.name),
             link(std::move(codes), linker, settings, target, toolchain)}};
  } catch (const InputError& error) {
    fail(module.position, fmt::format("cannot link module '{}': {}", module.name, error.message()));
  }
}

}  // namespace hotgraph::jit
