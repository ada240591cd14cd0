// The little of MPI that the command uses. It is a module of its own, opened only under mpirun, so that a
// plain run needs none of MPI's libraries. A failed call ends the whole job, as is MPI's default.
#pragma once

namespace kiln::cli {

inline constexpr const char* mpi_module_name = "kiln-mpi.so";

// For one thread at a time, which may be any.
struct Mpi {
  // False if this MPI allows only the main thread.
  bool (*start)(int* rank, int* size);
  void (*send)(int to, const char* data, int bytes);
  // Whether a message has come. It does not wait, since MPI would keep a core busy meanwhile.
  bool (*probe)(int* from, int* bytes);
  void (*receive)(int from, char* data, int bytes);
  void (*finish)();
};

}  // namespace kiln::cli

extern "C" const kiln::cli::Mpi* kiln_mpi_1();
