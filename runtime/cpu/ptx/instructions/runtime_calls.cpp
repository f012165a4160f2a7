#include "runtime/cpu/ptx/instructions/runtime_calls.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <memory>
#include <optional>

#include "runtime/cpu/ptx/machine/block.hpp"
#include "runtime/cpu/ptx/machine/memory.hpp"
#include "runtime/cpu/ptx/machine/source_map.hpp"
#include "runtime/ptx/lexer.hpp"

namespace hotgraph::ptx {
namespace {

/// Takes a generic address, and checks every byte as a load would.
std::string read_string(Warp& warp, unsigned lane, std::uint64_t address,
                        std::size_t most = std::string::npos) {
  std::string text;
  while (text.size() < most) {
    const char c = load_from<char>(resolve(warp, lane, address + text.size(), {Space::generic, 1, false}));
    if (c == '\0') break;
    text += c;
  }
  return text;
}

struct Printed {
  std::string text;
  int arguments = 0;
};

constexpr int widest_field = 4096;

struct Conversion {
  std::string flags;
  int width = 0;
  int precision = -1;
  std::string_view length;

  /// Only the flags and these fixed letters reach the host's format.
  template <class T>
  [[nodiscard]] std::string print(const std::string& letters, T value) const {
    const std::string format = "%" + flags + "*.*" + letters;
    std::string text(std::max(std::snprintf(nullptr, 0, format.c_str(), width, precision, value), 0), '\0');
    std::snprintf(text.data(), text.size() + 1, format.c_str(), width, precision, value);
    return text;
  }
};

class Formatter {
 public:
  Formatter(Warp& warp, unsigned lane, std::string_view format, std::uint64_t arguments)
      : warp_(warp), lane_(lane), rest_(format), next_argument_(arguments) {}

  Printed run() {
    while (true) {
      const std::size_t plain = std::min(rest_.find('%'), rest_.size());
      printed_.text += take(plain);
      if (rest_.empty()) return printed_;
      const char* const start = take(1).data();
      const std::optional<std::string> text = convert();
      printed_.text += text ? *text : std::string{start, std::to_address(rest_.begin())};
    }
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view take_all(std::string_view characters) { return take(rest_.find_first_not_of(characters)); }

  template <class T>
  T argument() {
    const std::uint64_t address = align_up(next_argument_, sizeof(T));
    next_argument_ = address + sizeof(T);
    ++printed_.arguments;
    return load_from<T>(resolve(warp_, lane_, address, {Space::generic, sizeof(T), false}));
  }

  int take_number() {
    int number = 0;
    if (rest_.starts_with('*')) {
      take(1);
      number = argument<std::int32_t>();
    } else {
      const std::string_view digits = take_all("0123456789");
      std::from_chars(digits.data(), digits.data() + digits.size(), number);
    }
    return std::clamp(number, -widest_field, widest_field);
  }

  std::optional<std::string> convert() {
    Conversion conversion{.flags = std::string{take_all("-+ #0")}, .width = take_number()};
    if (rest_.starts_with('.')) {
      take(1);
      conversion.precision = take_number();
    }
    conversion.length = take_all("hlzjt");
    const std::string letter{take(1)};
    const auto among = [&](std::string_view letters) {
      return !letter.empty() && letters.find(letter) != std::string_view::npos;
    };
    if (among("%")) return "%";
    if (among("diouxX")) return integer(conversion, letter);
    if (among("eEfFgGaA")) return conversion.print(letter, std::bit_cast<double>(argument<std::uint64_t>()));
    if (among("c")) return conversion.print(letter, argument<std::int32_t>());
    if (among("p")) return conversion.print(letter, reinterpret_cast<void*>(argument<std::uint64_t>()));
    if (!among("s")) return std::nullopt;
    const auto address = argument<std::uint64_t>();
    const std::size_t most = conversion.precision < 0 ? std::string::npos : conversion.precision;
    return conversion.print(letter,
                            address == 0 ? "(null)" : read_string(warp_, lane_, address, most).c_str());
  }

  std::string integer(const Conversion& conversion, const std::string& letter) {
    if (conversion.length.find_first_not_of('h') != std::string_view::npos) {
      return conversion.print("ll" + letter, argument<long long>());
    }
    return conversion.print(std::string{conversion.length.substr(0, 2)} + letter, argument<std::int32_t>());
  }

  Warp& warp_;
  unsigned lane_;
  std::string_view rest_;
  std::uint64_t next_argument_;
  Printed printed_;
};

/// A conversion that CUDA does not know, such as `%n`, is printed as it stands.
Printed format_printf(Warp& warp, unsigned lane, std::uint64_t format, std::uint64_t arguments) {
  return Formatter{warp, lane, read_string(warp, lane, format), arguments}.run();
}

/// One lane's view of a call.
class Call {
 public:
  Call(Warp& warp, const Instruction& instruction, unsigned lane)
      : signature_(warp.frame().function->calls[instruction.immediate]),
        frame_(warp.local(lane) + warp.frame().local_base) {}

  [[nodiscard]] std::uint64_t argument(std::size_t index) const {
    std::uint64_t value = 0;
    std::memcpy(&value, frame_ + signature_.parameters[index].offset, signature_.parameters[index].bytes);
    return value;
  }

  void give(std::int32_t result) const {
    std::memcpy(frame_ + signature_.results[0].offset, &result, sizeof result);
  }

 private:
  const Signature& signature_;
  std::byte* frame_;
};

// Standard output carries the runner's results.
void print(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const Call call{warp, instruction, lane};
    if (call.argument(0) == 0) return call.give(-1);
    const Printed printed = format_printf(warp, lane, call.argument(0), call.argument(1));
    std::fwrite(printed.text.data(), 1, printed.text.size(), stderr);
    call.give(printed.arguments);
  });
}

void fail_assertion(Warp& warp, const Instruction& instruction, Mask lanes) {
  const unsigned lane = first_lane(lanes);
  const std::string condition = read_string(warp, lane, Call{warp, instruction, lane}.argument(0));
  throw Fault{lane, fmt::format("fails the assertion '{}'", excerpt(condition))};
}

bool was_given_handle(const runtime::KernelOp& op, std::uint64_t handle) {
  return handle != 0 && std::ranges::any_of(op.handles, [&](const runtime::HandleArgument& given) {
           return given.offset + sizeof handle <= op.arguments.size() &&
                  std::memcmp(&op.arguments[given.offset], &handle, sizeof handle) == 0;
         });
}

void set_conditional(Warp& warp, const Instruction& instruction, Mask lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const Call call{warp, instruction, lane};
    if (!was_given_handle(warp.block().launch().op, call.argument(0))) {
      throw Fault{
          lane, fmt::format("calls cudaGraphSetConditional with {:#x}, which is no handle that it was given",
                            call.argument(0))};
    }
    store_to(reinterpret_cast<std::byte*>(call.argument(0)), static_cast<std::uint32_t>(call.argument(1)));
  });
}

}  // namespace

Handler runtime_call(std::string_view name, const Signature& signature) {
  constexpr Extent word{.bytes = 4};
  constexpr Extent pointer{.bytes = 8};
  if (name == "vprintf" && signature.matches({{word}, {pointer, pointer}})) return print;
  if (name == "__assertfail" && signature.matches({{}, {pointer, pointer, word, pointer, pointer}}))
    return fail_assertion;
  if (name == "cudaGraphSetConditional" && signature.matches({{}, {pointer, word}})) return set_conditional;
  throw PtxError{fmt::format("the function '{}' is not available", readable_name(name).id)};
}

}  // namespace hotgraph::ptx
