#include "sartor/linalg/heap_room.h"

#ifdef __linux__
#include <sys/mman.h>
#endif

namespace sartor {
namespace {

constexpr std::size_t kBlock = 30 << 20;  // glibc maps anything over 32 MiB apart from the heap

}  // namespace

void advise_huge_pages([[maybe_unused]] void* memory, [[maybe_unused]] std::size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr std::uintptr_t kPage = 4096;
  const auto first = (reinterpret_cast<std::uintptr_t>(memory) + kPage) & ~(kPage - 1);
  madvise(reinterpret_cast<void*>(first), bytes - kPage, MADV_HUGEPAGE);
#endif
}

void keep_heap() {
  void* volatile block = std::malloc(kBlock + (1 << 20));
  std::free(block);
}

HeapRoom::HeapRoom([[maybe_unused]] Index vector_length) {
#ifdef __GLIBC__
  constexpr double kVectors = 32;
  const double bytes = 8.0 * vector_length;
  if (bytes < 1e6 || bytes > kBlock) return;
  keep_heap();
  std::vector<void*> blocks(2 + static_cast<std::size_t>(kVectors * bytes / kBlock));
  for (void*& block : blocks) {
    if ((block = std::malloc(kBlock))) advise_huge_pages(block, kBlock);
  }
  last_block_.reset(std::exchange(blocks.back(), nullptr));
  for (void* block : blocks) std::free(block);
#endif
}

}  // namespace sartor
