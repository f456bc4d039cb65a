// Room on the heap for the many long vectors of one solve.
#pragma once

#include "sartor/linalg/types.h"

namespace sartor {

// On data with few columns, faulting in the vectors' memory a small page at a time takes longer than the arithmetic.
// While this lives, the allocator has a stretch of huge pages at hand, and cannot return it between two steps. No page
// is touched here, and no setting of the process changes.
class HeapRoom {
 public:
  explicit HeapRoom(Index vector_length);

 private:
  std::unique_ptr<void, decltype(&std::free)> last_block_{nullptr, &std::free};
};

// Asks for huge pages, where the system has them.
void advise_huge_pages(void* memory, std::size_t bytes);
// glibc returns freed memory to the system, to be faulted in again, until it has seen one large block freed.
void keep_heap();

}  // namespace sartor
