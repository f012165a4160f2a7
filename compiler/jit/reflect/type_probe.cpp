#include "compiler/jit/reflect/type_probe.hpp"

#include <utility>

#include "compiler/jit/reflect/names.hpp"
#include "compiler/jit/reflect/type_names.hpp"
#include "compiler/jit/text.hpp"
#include "runtime/support/bytes.hpp"

namespace hotgraph::jit {
namespace {

// Every name is reserved, so that no macro of the user's can touch it.
constexpr std::string_view header = R"(
namespace __hotgraph {
template <class _T> struct __unqualified { typedef _T __type; enum { __const_ = 0 }; };
template <class _T> struct __unqualified<const _T> { typedef _T __type; enum { __const_ = 1 }; };
template <class _T> struct __unqualified<volatile _T> : __unqualified<_T> {};
template <class _T> struct __unqualified<const volatile _T> : __unqualified<const _T> {};

template <class _T> struct __element : __unqualified<_T> {};
template <class _T> struct __element<_T[]> : __element<_T> {};
template <class _T, unsigned long _Count> struct __element<_T[_Count]> : __element<_T> {};

template <class _T, bool = __is_enum(_T)> struct __plain { typedef _T __type; };
template <class _T> struct __plain<_T, true> { typedef __underlying_type(_T) __type; };

template <class, unsigned long, unsigned long> struct __data {};
template <class _T, class = void> struct __layout { typedef __data<_T, 0, 1> __type; };
template <class _T> struct __layout<_T, decltype(void(sizeof(_T)))> {
  typedef __data<typename __plain<_T>::__type, sizeof(_T), alignof(_T)> __type;
};
template <class _T> using __data_of = typename __layout<typename __element<_T>::__type>::__type;

template <class, class> struct __value {};
template <class, class, int> struct __pointer {};
template <class _T> struct __parameter { typedef __value<_T, __data_of<_T>> __type; };
template <class _T> struct __parameter<_T*> {
  typedef __pointer<_T*, __data_of<_T>, __element<_T>::__const_> __type;
};
template <class _T> struct __parameter<_T&> : __parameter<_T*> {};

template <class...> struct __list {};
template <class... _T> __device__ __list<typename __parameter<_T>::__type...> __kernel(void (*)(_T...));
template <class _T>
__device__ __list<__value<void, __data_of<_T>>, __pointer<_T, __data_of<_T>, __element<_T>::__const_>> __variable(_T*);
template <int _Index, class _T, class... _Rest> struct __nth : __nth<_Index - 1, _Rest...> {};
template <class _T, class... _Rest> struct __nth<0, _T, _Rest...> { typedef __list<_T> __type; };
template <int _Index, class... _T> __device__ typename __nth<_Index, _T...>::__type __pick(__list<_T...>);
template <class> __device__ char __probe;

template <class> struct __subject;
template <class _T> struct __subject<__list<_T>> : __unqualified<_T> {};
template <class _T> struct __subject<__list<_T*>> : __element<_T> {};
template <class _T> struct __subject<__list<_T&>> : __element<_T> {};
template <int _Index, class... _T>
__device__ typename __subject<typename __nth<_Index, _T...>::__type>::__type* __subject_at(void (*)(_T...));
template <class _T> struct __bounded { typedef _T __type; };
template <class _T> struct __bounded<_T[]> { typedef _T __type; };
template <class _T> __device__ typename __bounded<_T>::__type* __whole(_T*);
template <class _T, class = void> struct __complete_or_char { typedef char __type; };
template <class _T> struct __complete_or_char<_T, decltype(void(sizeof(_T)))> { typedef _T __type; };
template <class _T> using __complete = typename __complete_or_char<_T>::__type;
// Only a type whose size the code needs has its members in the debug information.
template <class _P> __global__ void __reflect(_P __at, _P* __next) { *__next = __at + 1; }
}
)";

/// Reads `__data<float, 4ul, 4ul>`.
std::optional<DataType> read_data_type(std::string_view text, bool is_pointed_to) {
  const std::vector<std::string_view> fields = template_arguments(text);
  if (fields.size() != 3) return std::nullopt;
  const std::string_view name = fields[0];
  if (is_pointed_to && is_one_of(name, {"void", "char"}))
    return DataType{.kind = DataType::Kind::untyped, .size = 1};

  DataType type{.size = leading_number(fields[1]).value_or(0),
                .alignment = leading_number(fields[2]).value_or(1)};
  if (name == "bool") {
    type.kind = DataType::Kind::boolean;
    type.element = ElementType::u8;
  } else if (const auto numbers = numbers_in(name);
             numbers && type.size >= size_of(numbers->element) * numbers->lanes) {
    type.kind = DataType::Kind::number;
    type.element = numbers->element;
    type.lanes = numbers->lanes;
  } else if (name.ends_with('*')) {
    const std::string_view target = name.substr(0, name.size() - (name.ends_with(" const*") ? 7 : 1));
    if (const auto named = named_type(target); named && target != "char")
      type.target = std::make_shared<DataType>(*named);
  }
  return type;
}

std::optional<Parameter> read_parameter(std::string_view text) {
  const std::vector<std::string_view> fields = template_arguments(text);
  if (fields.size() < 2) return std::nullopt;
  const bool is_pointer = fields.size() == 3;
  const std::optional<DataType> type = read_data_type(fields[1], is_pointer);
  if (!type) return std::nullopt;
  return Parameter{.kind = is_pointer ? Parameter::Kind::pointer : Parameter::Kind::value,
                   .type = *type,
                   .read_only = is_pointer && fields[2] == "1",
                   .size = is_pointer ? std::uint32_t{sizeof(void*)} : type->size,
                   .spelling = spell_type(fields[0])};
}

std::string call(const std::string& function, const std::string& argument) {
  return "__hotgraph::" + function + '(' + argument + ')';
}

std::string probe(const std::string& description) {
  return "&__hotgraph::__probe<decltype(" + description + ")>";
}

std::string reflector(const std::string& pointer) {
  return "&__hotgraph::__reflect<decltype(" + pointer + ")>";
}

}  // namespace

std::string_view type_probe_header() { return header; }
std::string kernel_probe(const std::string& address) { return probe(call("__kernel", address)); }
std::string variable_probe(const std::string& address) { return probe(call("__variable", address)); }

std::string parameter_probe(const std::string& address, std::size_t index) {
  return probe(call("__pick<" + std::to_string(index) + '>', call("__kernel", address)));
}

std::string struct_probe(const std::string& type) {
  return "__hotgraph::__reflect<__hotgraph::__complete<" + type + ">*>";
}

std::string variable_reflector(const std::string& address) { return reflector(call("__whole", address)); }

std::string parameter_reflector(const std::string& address, std::size_t index) {
  return reflector(call("__subject_at<" + std::to_string(index) + '>', address));
}

std::optional<std::vector<Parameter>> read_probes(std::string_view symbols) {
  std::vector<std::string> descriptions;
  for (const std::string_view symbol : split(symbols, ' ')) {
    const std::string text = demangle(symbol);
    const std::vector<std::string_view> list = template_arguments(text);
    if (list.size() != 1) return std::nullopt;
    for (const std::string_view description : template_arguments(list[0]))
      descriptions.emplace_back(description);
  }
  std::vector<Parameter> parameters;
  std::uint32_t end = 0;
  for (const std::string& description : descriptions) {
    std::optional<Parameter> parameter = read_parameter(description);
    if (!parameter) return std::nullopt;
    const bool is_value = parameter->kind == Parameter::Kind::value;
    parameter->offset = align_up(end, is_value ? parameter->type.alignment : parameter->size);
    end = parameter->offset + parameter->size;
    parameters.push_back(std::move(*parameter));
  }
  return parameters;
}

}  // namespace hotgraph::jit
