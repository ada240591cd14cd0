// kiln-worker: runs untried variants for a tuner in another process.
#include <cstdio>

#include "kiln/process.hpp"

int main(int argc, char** argv) {
  kiln::serve_if_worker(argc, argv);
  std::fputs(
      "kiln-worker runs untried variants for kiln, which starts it when it tunes. It has no commands.\n",
      stderr);
  return 2;
}
