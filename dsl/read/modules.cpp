#include <fmt/core.h>

#include <algorithm>

#include "dsl/read/section.hpp"
#include "dsl/text.hpp"

namespace hotgraph::dsl {
namespace {

decltype(Module::defines) read_defines(const Reader& reader, const Tree& map) {
  decltype(Module::defines) defines;
  for (const Tree::Entry* entry : reader.entries(map, "a map from macros to expressions")) {
    const std::string& macro = entry->key->text;
    const Reporter::Subject subject{reader.reporter, "macro", macro};
    if (is_identifier(macro)) {
      defines.emplace_back(reader.name(*entry->key), reader.expr(*entry->value, Use::setting));
    } else {
      reader.reporter.error(
          entry->key->position, fmt::format("{} cannot be the name of a macro", quote(macro)),
          key_typo_hint(macro, "write `NAME: value`; any other macro goes under `options`, as -DNAME=text"));
    }
  }
  return defines;
}

bool is_compiled_already(const FilePath& file) {
  const std::filesystem::path extension = file.path.extension();
  return extension == ".ptx" || extension == ".cubin" || extension == ".fatbin" || extension == ".ll" ||
         extension == ".bc";
}

bool defines_macro(std::string_view option) {
  return trim(option).starts_with("-D") || trim(option).starts_with("--define-macro");
}

std::vector<Module::Constant> read_constants(const Reader& reader, const Tree& map) {
  std::vector<Module::Constant> constants;
  for (const Tree::Entry* entry : reader.entries(map, "a map from symbols to values")) {
    const Reporter::Subject subject{reader.reporter, "symbol", entry->key->text};
    constants.push_back({reader.name(*entry->key), reader.argument(*entry->value, Use::setting)});
  }
  return constants;
}

}  // namespace

Module read_module(const Reader& reader, const Declared& declared) {
  const Fields fields{reader.reporter, *declared.definition, tables::module};
  fields.require_any({"source", "file", "files"});
  Module result{
      .name = declared.name,
      .files = fields.get("files", reader.as_list(reader.as_path())),
      .defines = fields.get("defines", [&](const Tree& map) { return read_defines(reader, map); }),
      .constants = fields.get("constants", [&](const Tree& map) { return read_constants(reader, map); }),
      .include_dirs = fields.get("include_dirs", reader.as_list(reader.as_path())),
      .options =
          fields.get("options", reader.as_list([&](const Tree& option) { return reader.name(option).text; })),
      .lto = fields.get("lto", reader.as_constant()).value_or(false).as_bool(),
  };
  if (fields.has("file")) result.files.insert(result.files.begin(), fields.get("file", reader.as_path()));
  fields.visit("source", [&](const Tree& source) {
    if (source.kind != Tree::Kind::scalar)
      report_mismatch(reader.reporter, source, "CUDA C++ in a `|` block");
    result.source = fields.find("source")->value;
  });
  fields.visit("files", [&](const Tree& files) {
    if (!result.source && result.files.empty() && files.kind != Tree::Kind::map)
      reader.reporter.error(files.position, "this module has no files");
  });
  if (!result.source && !result.files.empty() && std::ranges::all_of(result.files, is_compiled_already)) {
    const auto refuse_macros = [&](const Tree& where) {
      reader.reporter.error(where.position,
                            "these defines would have no effect: the module has no CUDA C++ source",
                            "set the macros where its files are compiled, or give the values as arguments");
    };
    if (!result.defines.empty()) fields.visit("defines", refuse_macros);
    if (std::ranges::any_of(result.options, defines_macro)) fields.visit("options", refuse_macros);
  }
  return result;
}

}  // namespace hotgraph::dsl
