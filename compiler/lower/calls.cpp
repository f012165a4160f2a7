#include "compiler/lower/calls.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "compiler/lower/hidden_accesses.hpp"
#include "compiler/lower/library_calls.hpp"
#include "runtime/support/diagnostics.hpp"

namespace hotgraph::lower {
namespace {

plan::CallWork::Argument lower_argument(NodeBuilder& builder, const dsl::Expr& given,
                                        const CallParameter& parameter, const std::string& role) {
  using Kind = CallParameter::Kind;
  plan::CallWork::Argument argument{.formula = builder.use(given), .type = parameter.type};
  if (!is_reference(builder.plan().cells, argument.formula)) {
    if (parameter.kind == Kind::read || parameter.kind == Kind::write) {
      fail(given.position, fmt::format("{} needs a buffer, but '{}' is a number", role, given.text));
    }
    return argument;
  }
  if (parameter.kind == Kind::scalar)
    fail(given.position, fmt::format("{} needs a number, but '{}' is a buffer", role, given.text));
  argument.operand = builder.operand(given, parameter.kind == Kind::write);
  if (parameter.type && parameter.type != builder.type_of(argument.operand)) {
    fail(given.position,
         fmt::format("{} needs a buffer of {}, but '{}' holds {}", role, to_string(*parameter.type),
                     given.text, to_string(builder.type_of(argument.operand))));
  }
  return argument;
}

plan::CallWork lower_call(NodeBuilder& builder, const dsl::Name& name, const std::vector<dsl::Expr>& args,
                          plan::Callable callable) {
  const CallSignature& signature = callable.callback->signature();
  const bool repeats = signature.repeats_last && !signature.parameters.empty();
  const std::size_t least = signature.parameters.size() - (repeats ? 1 : 0);
  if (repeats ? args.size() < least : args.size() != least) {
    fail(name.position, fmt::format("'{}' takes {}{} argument{}, but node '{}' gives {}", name.text,
                                    repeats ? "at least " : "", least, least == 1 ? "" : "s",
                                    builder.node().path, args.size()));
  }
  plan::CallWork work{.callable = std::move(callable)};
  Diagnostics mistakes;
  for (std::size_t k = 0; k < args.size(); ++k) {
    const CallParameter& parameter = signature.parameters[std::min(k, signature.parameters.size() - 1)];
    mistakes.attempt([&] {
      work.args.push_back(
          lower_argument(builder, args[k], parameter, fmt::format("argument {} of '{}'", k + 1, name.text)));
    });
  }
  mistakes.throw_if_any();
  return work;
}

}  // namespace

void lower_host(NodeBuilder& builder, const dsl::HostNode& host, const Catalog& catalog) {
  plan::Callable callable = catalog.callback(host.callback.text);
  if (!callable.callback) {
    fail(host.callback.position,
         fmt::format("there is no host callback '{}'; the embedding program or a --plugin registers all but "
                     "the built-in ones",
                     host.callback.text),
         suggest(host.callback.text, catalog.callback_names()));
  }
  plan::CallWork work = lower_call(builder, host.callback, host.args, std::move(callable));
  if (host.path) {
    work.path = &*host.path;
    work.directory = builder.plan().unit_of(builder.node()).document->directory;
    for (const dsl::TextTemplate::Part& part : host.path->parts) {
      if (part.hole) work.path_holes.push_back(builder.use(*part.hole));
    }
  }
  std::uint32_t op_count = 1;
  for (plan::CallWork::Argument& argument : work.args) {
    argument.staged =
        argument.operand != plan::none && !catalog.host_can_reach(builder.buffer(argument.operand).memory);
    if (argument.staged) op_count += builder.node().operands[argument.operand].writes ? 2 : 1;
  }
  builder.set(std::move(work), op_count);
}

void lower_capture(NodeBuilder& builder, const dsl::CaptureNode& capture, const Catalog& catalog) {
  const dsl::Name& name = capture.function;
  plan::Callable callable = catalog.capture(name.text);
  if (!callable.callback) {
    fail(name.position,
         fmt::format("there is no capture function '{}'; the embedding program or a --plugin registers them",
                     name.text),
         suggest(name.text, catalog.capture_names()));
  }
  plan::CallWork work = lower_call(builder, name, capture.args, std::move(callable));
  add_capture_effects(builder);
  builder.set(std::move(work)).is_capture = true;
  mark_operand_shapes(builder);
}

}  // namespace hotgraph::lower
