// Ctrl-C, SIGTERM and SIGHUP end the command as they usually do, but only once its compilers, its worker and
// their files are gone.
#pragma once

namespace kiln::cli {

void catch_interrupts();

// If such a signal has come, ends the process by it.
void end_if_interrupted();

}  // namespace kiln::cli
