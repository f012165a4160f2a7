#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "hotgraph/array.hpp"

namespace hotgraph {
namespace {

template <class Float8>
void expect_nearest_even(Float8 (*narrow)(double) noexcept, std::uint8_t largest) {
  for (std::uint8_t bits = 0; bits < largest; ++bits) {
    const double low = to_float(Float8{bits});
    const double middle = (low + to_float(Float8{static_cast<std::uint8_t>(bits + 1)})) / 2;
    EXPECT_EQ(narrow(low).bits, bits);
    EXPECT_EQ(narrow(-low).bits, bits + 0x80);
    EXPECT_EQ(narrow(std::nextafter(middle, 0)).bits, bits);
    EXPECT_EQ(narrow(middle).bits, bits + bits % 2);
    EXPECT_EQ(narrow(std::nextafter(middle, 1e9)).bits, bits + 1);
  }
}

TEST(Float8Test, RoundsToTheNearestAndTiesToEven) {
  expect_nearest_even(to_float8_e4m3, 0x7E);
  expect_nearest_even(to_float8_e5m2, 0x7B);
  EXPECT_EQ(to_float(Float8E4M3{0x01}), 0x1p-9F);
  EXPECT_EQ(to_float(Float8E4M3{0xFE}), -448);
  EXPECT_EQ(to_float(Float8E5M2{0x01}), 0x1p-16F);
  EXPECT_EQ(to_float(Float8E5M2{0x7B}), 57344);
}

TEST(Float8Test, OnlyWhatItCanHoldIsStored) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  std::byte element{};
  EXPECT_TRUE(store_element(ElementType::f8e4m3, 464, &element));
  EXPECT_FALSE(store_element(ElementType::f8e4m3, 465, &element));
  EXPECT_FALSE(store_element(ElementType::f8e4m3, infinity, &element));
  EXPECT_TRUE(store_element(ElementType::f8e4m3, std::nan(""), &element));
  EXPECT_FALSE(store_element(ElementType::f8e5m2, 61440, &element));
  EXPECT_TRUE(store_element(ElementType::f8e5m2, -infinity, &element));
  EXPECT_EQ(element, std::byte{0xFC});
}

}  // namespace
}  // namespace hotgraph
