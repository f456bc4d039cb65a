// Blocks of arrays on this machine, which answer on the runtime's threads.
#pragma once

#include "sartor/solver/block_messages.h"
#include "sartor/solver/data_input.h"

namespace sartor {

// `inputs` are those of the subproblem. As many blocks as `memory_budget` allows stay bound between requests.
// The partition, the subproblem and the borrowed arrays must outlive the connection.
BlockConnection connect_local_blocks(const RowPartition& partition, const Subproblem& subproblem,
                                     std::vector<DataInput> inputs, double memory_budget, int thread_count);

}  // namespace sartor
