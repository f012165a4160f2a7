#include "engine/profile/op_times.hpp"

#include <gmock/gmock.h>

#include "engine/profile/time_attribution.hpp"

// The arithmetic of a profile, on stamps that are made up so that the answers are exact.

namespace hotgraph::detail {
namespace {

using runtime::no_parent;
using testing::ElementsAre;
using testing::FieldsAre;

const runtime::Op work{runtime::KernelOp{}, true};
const runtime::Op child{runtime::ChildOp{}, true};
const runtime::Op conditional{runtime::ConditionalOp{}, true};

TEST(OpTimes, StampsAreTakenOffAndALoopKeepsWhatItsBodyDidNotUse) {
  const runtime::OpGraph ops{
      {"loop", no_parent, {}, conditional}, {"body", 0, {}, child}, {"work", 1, {}, work}, {"off", 1, {2}}};
  // Two passes, from 5 to 9 us and from 14 to 20, in a loop from 0 to 25. The clock wraps half way.
  constexpr std::uint64_t zero = -std::uint64_t{12'000};
  const std::vector<Stamps::Tally> tallies{
      {zero, 1}, {2 * zero + 19'000, 2}, {2 * zero + 29'000, 2}, {zero + 25'000, 1}};

  EXPECT_THAT(time_ops(ops, {Interval{0, 3}, Interval{1, 2}, Interval{1, 2}, {}}, tallies, 1000),
              ElementsAre(FieldsAre(12, 1), FieldsAre(0, 2), FieldsAre(8, 2), FieldsAre(0, 2)));
}

TEST(OpTimes, TheCriticalPathGoesThroughChildrenAndEveryBody) {
  const runtime::OpGraph ops{{"slow alone", no_parent, {}, work},
                             {"child", no_parent, {}, child},
                             {"slow inside", 1, {}, work},
                             {"fast inside", 1, {}, work},
                             {"if", no_parent, {1}, conditional},
                             {"then", 4, {}, child},
                             {"a", 5, {}, work},
                             {"else", 4, {}, child},
                             {"b", 7, {}, work},
                             {"free", no_parent, {0, 4}, work}};

  const CriticalPath path = find_critical_path(ops, {10, 0, 5, 4, 1, 0, 2, 0, 3, 0});
  EXPECT_EQ(path.time, 11);
  EXPECT_THAT(path.holds, ElementsAre(0, 1, 1, 0, 1, 1, 1, 1, 1, 1));
  EXPECT_THAT(find_critical_path(ops, {12, 0, 5, 4, 1, 0, 2, 0, 3, 0}).holds,
              ElementsAre(1, 0, 0, 0, 0, 0, 0, 0, 0, 1));
}

TEST(OpTimes, SpansThatOverlapGetLanesAndAChainKeepsItsOwn) {
  const runtime::OpGraph ops{
      {"a", no_parent, {}, work}, {"b", no_parent, {}, work}, {"c", no_parent, {1}, work}};
  const Stamps::Log log{{{7000, 0}, {8000, 2}, {10'000, 1}, {12'000, 3}, {15'000, 4}}};

  EXPECT_THAT(make_timeline(ops, {Interval{0, 1}, Interval{2, 3}, Interval{3, 4}}, log, 1000),
              ElementsAre(FieldsAre(0, 0, 2, 0), FieldsAre(1, 1, 3, 1), FieldsAre(2, 5, 2, 1)));
}

TEST(OpTimes, OneDisturbedLaunchCountsOnlyWhereLaunchesDiffer) {
  EXPECT_EQ(typical({5, 90, 4}, {.launches = 3}), 5);
  EXPECT_EQ(typical({5, 90, 4}, {.launches = 3, .launches_differ = true}), 33);
  EXPECT_EQ(typical({8}, {.launches = 4, .launches_differ = true}), 2);
}

}  // namespace
}  // namespace hotgraph::detail
