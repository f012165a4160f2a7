#include "tests/soak/user_kernels/module.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <span>

#include "tests/soak/model/random.hpp"
#include "tests/soak/user_kernels/snippets.hpp"

namespace hotgraph::user_kernels {
namespace {

bool mentions(std::string_view code, std::string_view name) {
  const auto is_in_word = [&](std::size_t at) {
    return at < code.size() && (std::isalnum(code[at]) != 0 || code[at] == '_' || code[at] == '.');
  };
  for (std::size_t at = code.find(name); at != std::string_view::npos; at = code.find(name, at + 1)) {
    const std::size_t end = at + name.size();
    if (!is_in_word(at - 1) && (!is_in_word(end) || code[end] == '.')) return true;
  }
  return false;
}

/// The one way in which a kernel departs from "each thread touches its own elements".
enum class Twist : std::uint8_t { none, threads, written, read, both, steered, width, atomic, cover };

/// Writes one kernel. A *frame* gives each thread its indices `i`. For each of them the *body* reads `from`,
/// computes `v`, and writes element `e` of `to`.
class KernelWriter {
 public:
  KernelWriter(model::Random& random, Kernel& kernel, bool has_state)
      : random_(random), kernel_(kernel), has_state_(has_state) {}

  void write() {
    choose_twist();
    is_pure_ = twist_ == Twist::cover || kernel_.role == Role::idempotent ||
               (!cooperates() && twist_ != Twist::atomic && random_.one_in(5));
    choose_types();
    const std::string frame = choose_frame();
    const std::string body = write_body();
    write_signature(fmt::format(fmt::runtime(frame), body));
  }

 private:
  [[nodiscard]] bool cooperates() const {
    return kernel_.role == Role::block || kernel_.role == Role::leaving;
  }
  std::string one_of(std::initializer_list<const char*> choices) { return random_.any_of(choices); }
  std::string one_from(std::span<const std::string_view> choices) {
    return std::string{choices[random_.below(choices.size())]};
  }

  void choose_twist() {
    using enum Twist;
    if (kernel_.role == Role::steered) twist_ = steered;
    if (kernel_.role == Role::nearly_own)
      twist_ = random_.any_of({threads, written, read, read, read, both, both, width, width, atomic});
    if (kernel_.role == Role::nearly_plane) twist_ = random_.any_of({threads, written, read, both, cover});
    if (kernel_.role == Role::volume) twist_ = random_.any_of({none, none, threads});
    if (kernel_.role == Role::block) twist_ = random_.any_of({none, none, read});
  }

  void choose_types() {
    if (twist_ != Twist::width) return;
    const std::string type = one_of({"float4", "float4", "float2", "char"});
    const int which = random_.below(3);
    if (which != 0) to_type_ = type;
    if (which != 1) from_type_ = type;
    kernel_.is_wide = type != "char";
  }

  std::string choose_frame() {
    if (cooperates()) return block_frame();
    if (kernel_.role < Role::plane) return line_frame();
    const std::string axes =
        "const int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + "
        "threadIdx.y;\n";
    if (kernel_.role == Role::volume) {
      kernel_.axes = 3;
      count_ = "w * h * d";
      return axes + "const int layer = blockIdx.z * blockDim.z + threadIdx.z;\nconst int i = " +
             (twist_ == Twist::none ? "(layer * h + row) * w + col" : "(row * d + layer) * w + col") +
             ";\nif (col < w && row < h && layer < d) {{\n{}}}\n";
    }
    kernel_.axes = 2;
    count_ = "w * h";
    if (twist_ == Twist::threads)
      return axes + "const int i = col * h + row;\nif (col < w && row < h) {{\n{}}}\n";
    // Where the grid is wider than `w`, two threads have the same `i`.
    if (twist_ == Twist::cover) return axes + "const int i = row * w + col;\nif (i < w * h) {{\n{}}}\n";
    return axes + "const int i = row * w + col;\n" +
           one_of({"if (col < w && row < h) {{\n{}}}\n", "if (col >= w || row >= h) return;\n{}"});
  }

  std::string line_frame() {
    if (twist_ == Twist::threads) {
      return one_of({
          "const int i = threadIdx.x * gridDim.x + blockIdx.x;\nif (i < n) {{\n{}}}\n",
          "const int i = (blockIdx.x + 1) * blockDim.x - 1 - threadIdx.x;\nif (i < n) {{\n{}}}\n",
          "const int i = blockIdx.x * 1024 + threadIdx.x;\nif (i < n) {{\n{}}}\n",
          "const int i = blockIdx.x * blockDim.x + threadIdx.x + offset;\nif (i < n) {{\n{}}}\n",
          "for (int part = 0; part < 2; ++part) {{\n"
          "const int i = 2 * (blockIdx.x * blockDim.x + threadIdx.x) + part;\nif (i < n) {{\n{}}}\n}}\n",
          "for (int part = 0; part < 2; ++part) {{\n"
          "const int i = (2 * blockIdx.x + part) * blockDim.x + threadIdx.x;\nif (i < n) {{\n{}}}\n}}\n",
          "for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x + offset) "
          "{{\n{}}}\n",
          "if (blockIdx.x == 0) for (int i = threadIdx.x; i < n; i += blockDim.x) {{\n{}}}\n",
      });
    }
    const std::string first = one_of({"int i = blockIdx.x * blockDim.x + threadIdx.x",
                                      "int i = threadIdx.x + blockDim.x * blockIdx.x",
                                      "unsigned i = blockIdx.x * blockDim.x + threadIdx.x",
                                      "size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x"});
    const int roll = kernel_.role == Role::striding ? 5 : random_.below(7);
    if (roll < 3) return first + ";\nif (i < n) {{\n{}}}\n";
    if (roll < 5) return first + ";\nif (i >= n) return;\n{}";
    if (roll == 5) return "for (" + first + "; i < n; i += gridDim.x * blockDim.x) {{\n{}}}\n";
    count_.clear();
    return first + ";\n{}";
  }

  std::string block_frame() {
    count_.clear();
    kernel_.axes = random_.below(2);
    std::string frame =
        kernel_.axes == 1
            ? "const int size = blockDim.x, t = threadIdx.x;\n"
            : "const int size = blockDim.x * blockDim.y * blockDim.z;\n"
              "const int t = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;\n";
    frame += "const int i = blockIdx.x * size + t;\n";
    if (kernel_.role == Role::block) {
      frame += one_of({"", "", "", "if (blockIdx.x * size >= n) return;\n"}) + "const int live = size;\n";
    } else {
      frame +=
          one_of({"const int live = min(size, int(n) - (i - t));\nif (i >= n) return;\n",
                  "const int live = max(size - int(offset), 1);\nif (t >= live) return;\n",
                  "const int live = min(size, (int(n) - (i - t) + 31) / 32 * 32);\nif (t >= live) return;\n",
                  "const int live = min(size, 32 * stride);\nif (t >= live) return;\n"});
    }
    return frame + "const int lanes = min(32, live - t / 32 * 32);\nconst unsigned mask = " +
           one_of({"~0u", "~0u >> (32 - lanes)"}) + ";\n{}";
  }

  /// An index other than `i`, which no other `i` has.
  std::string distinct_index() {
    if (kernel_.axes == 2)
      return one_of({"col * h + row", "row * (w + offset) + col", "row * w + col + offset"});
    if (!count_.empty() && random_.one_in(4)) return one_of({"n - 1 - i", "(i + offset) % n"});
    return one_of({"i + offset", "i * stride", "i * stride + offset", "i + 1", "i ^ 1", "2 * i"});
  }

  std::string any_index() {
    if (random_.one_in(3)) return distinct_index();
    if (!count_.empty() && random_.one_in(3))
      return fmt::format(fmt::runtime(one_of({"i + 1 < {} ? i + 1 : i", "i + 32 < {} ? i + 32 : 0"})),
                         count_);
    return one_of({"i + 1", "i > 0 ? i - 1 : 0", "i + offset", "i + offset", "i * (stride - 1)", "0", "i / 2",
                   "(unsigned char)i", "i & 127", "low_bits(load(from[i])) % 61"});
  }

  /// The elements that it writes and reads.
  std::pair<std::string, std::string> choose_indices() {
    if (twist_ == Twist::written) return {distinct_index(), "i"};
    if (twist_ == Twist::both) return {distinct_index(), "e"};
    if (twist_ == Twist::read) return {"i", any_index()};
    if (twist_ != Twist::steered) return {"i", "e"};
    const std::string index = one_of({"i + offset", "i + offset", "i * stride", "i * stride + offset"});
    if (random_.one_in(2)) return {"i", index};
    return {index, "i"};
  }

  std::string write_body() {
    const auto [written, read] = choose_indices();
    const bool reads_first_element = random_.one_in(twist_ == Twist::read ? 3 : 12);
    is_restricted_ = random_.one_in(4);
    const std::string from = fmt::format(
        fmt::runtime(is_restricted_ && random_.one_in(3) ? "__ldg(&from[{}])" : "from[{}]"), read);

    std::string steps = cooperates() ? write_exchanges() : "";
    for (int count = random_.any_of({1, 1, 2, 3}); count > 0; --count) steps += write_step() + "\n";
    std::string body = fmt::format("const auto e = {};\nfloat v = load({});\n", written, from);
    // Atomics change elements of other threads, so those kernels must not load from `to`.
    const bool reads_to = !is_pure_ && twist_ != Twist::atomic;
    if (mentions(steps, "y"))
      body += fmt::format("const float y = load({}[e]);\n", reads_to ? "to" : "other");
    if (mentions(steps, "z"))
      body += fmt::format("const float z = load(other[{}]);\n", reads_first_element ? "0" : "e");

    kernel_.is_idempotent = is_pure_ && to_type_ != "char";
    kernel_.may_alias = read == "e" && to_type_ == from_type_ && !is_restricted_ && !reads_first_element &&
                        twist_ != Twist::atomic && twist_ != Twist::cover;
    return body + steps + write_store() + "\n";
  }

  std::string write_exchanges() {
    const int roll = random_.below(4);
    std::string steps = roll == 0 ? "" : one_from(snippets::in_block) + "\n";
    if (roll < 2) steps += one_from(snippets::in_warp) + "\n";
    kernel_.needs_shared = mentions(steps, "dynamic");
    is_light_ = false;
    return steps;
  }

  std::string write_step() {
    // The kernels that are there to be merged seldom have anything that may prevent it.
    const bool is_plain = kernel_.role < Role::nearly_own ? !random_.one_in(3) : random_.one_in(3);
    const int roll = is_plain ? 0 : random_.below(40);
    if (roll < 24) return one_from(snippets::arithmetic);
    is_light_ = false;
    if (roll == 24) {
      kernel_.most_threads = 256;
      return one_from(snippets::heavy);
    }
    if (roll < 27) return one_from(snippets::outside);
    if (is_pure_ || roll < 36) return one_from(snippets::features);
    return has_state_ && roll < 38 ? std::string{snippets::stateful} : one_from(snippets::by_place);
  }

  std::string write_store() {
    if (twist_ == Twist::atomic) {
      // Each commutes with itself, but not with the others or with a load.
      return fmt::format(
          fmt::runtime(one_of({"atomicXor({}, low_bits(v));", "atomicAdd({}, low_bits(v) & 1);",
                               "atomicMax({}, __float_as_uint(fabsf(v)));"})),
          "(unsigned*)to + " + one_of({"i", "i % 61", "i / 2", "i + offset"}));
    }
    if (cooperates()) return one_of({"", "if (i < n) "}) + "store(to, e, v);";
    return one_of({"", "", "", "", "if (v > -0.6f) "}) + "store(to, e, v);";
  }

  struct Parameter {
    std::string type;
    std::string name;
    std::string argument = "{" + name + "}";
  };

  /// Those that the code uses, in any order.
  std::vector<Parameter> choose_parameters(const std::string& code) {
    const char* const star = is_restricted_ ? "* __restrict__" : "*";
    // Threads that cooperate may share elements of `to`, which `__restrict__` would deny.
    std::vector<Parameter> all{{to_type_ + (cooperates() ? "*" : star), "to"},
                               {"const " + from_type_ + star, "from"},
                               {"const " + to_type_ + star, "other"},
                               {fmt::format("const float{}", star), "total"},
                               {fmt::format("const int{}", star), "turn"},
                               {one_of({"int", "int", "int", "unsigned", "long long", "size_t"}), "n"},
                               {"int", "w"},
                               {"int", "h"},
                               {"int", "d"},
                               {one_of({"int", "int", "short", "unsigned char"}), "stride"},
                               {one_of({"int", "int", "signed char", "long long"}), "offset"},
                               {"float", "a"},
                               {one_of({"float", "float", "float", "double"}), "b"},
                               {"Weights", "weights", "[{stride}, [{a}, 0.4, {b}]]"}};
    std::erase_if(all, [&](const Parameter& parameter) { return !mentions(code, parameter.name); });
    for (std::size_t left = all.size(); left > 1; --left) std::swap(all[left - 1], all[random_.below(left)]);
    return all;
  }

  void write_signature(const std::string& code) {
    const bool takes_struct = random_.one_in(6);
    std::string declarations;
    std::string unpacking;
    for (const Parameter& parameter : choose_parameters(code)) {
      const bool is_first = declarations.empty();
      declarations += (is_first ? "" : takes_struct ? "; " : ", ") + parameter.type + " " + parameter.name;
      kernel_.arguments += (is_first ? "" : ", ") + parameter.argument;
      if (takes_struct) unpacking += fmt::format("const auto& {0} = all.{0};\n", parameter.name);
    }
    if (takes_struct) {
      kernel_.source = fmt::format("struct All_{} {{ {}; }};\n", kernel_.name, declarations);
      declarations = fmt::format("const {}All_{} all", one_of({"", "__grid_constant__ "}), kernel_.name);
      kernel_.arguments = "[" + kernel_.arguments + "]";
    }
    // A block of 1,024 threads leaves 64 registers to each, which only a short kernel is sure to fit.
    const bool is_bounded = random_.one_in(5);
    if (is_bounded && kernel_.most_threads > 256) kernel_.most_threads = random_.any_of({256, 1024});
    if (!is_bounded && is_light_ && !kernel_.is_wide) kernel_.most_threads = 1024;
    kernel_.source +=
        fmt::format("__global__ void {}{}({}) {{\n{}{}}}\n",
                    is_bounded ? fmt::format("__launch_bounds__({}) ", kernel_.most_threads) : "",
                    kernel_.name, declarations, unpacking, code);
  }

  model::Random& random_;
  Kernel& kernel_;
  bool has_state_;
  Twist twist_{};
  std::string to_type_ = "float";
  std::string from_type_ = "float";
  std::string count_ = "n";  ///< What the frame keeps `i` below, if anything.
  bool is_pure_{};           ///< What it stores depends only on `i` and on its inputs.
  bool is_restricted_{};
  bool is_light_ = true;
};

}  // namespace

Module make_module(unsigned seed) {
  using enum Role;
  std::array<Role, kernels_in_module> roles{
      own,     own,        own,        striding,   striding, idempotent, idempotent,   steered,
      steered, nearly_own, nearly_own, nearly_own, plane,    plane,      nearly_plane, volume,
      block,   block,      block,      block,      leaving,  leaving};
  model::Random random{seed};
  // So that a reload with another module changes what can be proved of some nodes.
  std::swap(roles[random.below(7)], roles[7 + random.below(5)]);
  std::swap(roles[16 + random.below(4)], roles[20]);

  // The kernels of a module with a variable run in order, so few modules have one.
  const bool has_state = random.one_in(5);
  Module module{
      random.any_of({"", "", "", "", "--use_fast_math", "--use_fast_math", "--fmad=false", "-lineinfo"}),
      fmt::format("{}{}", snippets::prelude, has_state ? "__device__ float state[256];\n" : "")};
  for (const Role role : roles) {
    Kernel kernel{fmt::format("k{}", module.kernels.size()), role};
    KernelWriter{random, kernel, has_state}.write();
    module.kernels.push_back(std::move(kernel));
  }
  return module;
}

}  // namespace hotgraph::user_kernels
