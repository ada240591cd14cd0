// What a program may do in its main function and its signal handlers. Both are optional.
#pragma once

namespace kiln {

// Call it first in main, and the program is its own worker, with no need of kiln-worker. It returns at once,
// unless kiln started this process as a worker: then it serves, and exits.
void serve_if_worker(int argc, char** argv);

// Makes all tuning and compiling in this process, now and later, end with an Error. Finished trials are kept.
// Safe in a signal handler. Returns whether compilers' files remain that unwinding would remove.
bool interrupt() noexcept;

}  // namespace kiln
