#pragma once

#include <cstddef>
#include <vector>

#include "runtime/cpu/ptx/machine/code.hpp"

namespace hotgraph::ptx {

struct BasicBlock {
  std::size_t begin{};
  std::size_t end{};
  std::vector<std::size_t> successors{};
};

/// Expects the function to end with an instruction that leaves it.
[[nodiscard]] std::vector<BasicBlock> find_basic_blocks(const Function& function);

/// Ranks a block after all that lead to it, and a loop's exits after its body, so that diverged lanes join
/// again as early as they can. The order of the text would not do: compilers move rare paths to the end.
void rank_instructions(Function& function, const std::vector<BasicBlock>& blocks);

/// Turns register numbers into offsets in a frame. PTX seldom reuses a register, so those that live within
/// one basic block share rows, which keeps a block of threads in the cache.
void allocate_registers(Function& function, const std::vector<BasicBlock>& blocks,
                        const std::vector<Width>& widths);

}  // namespace hotgraph::ptx
