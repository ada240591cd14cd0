#include <mpi.h>

#include "tools/kiln/mpi/mpi.hpp"

namespace {

bool start(int* rank, int* size) {
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, rank);
  MPI_Comm_size(MPI_COMM_WORLD, size);
  return provided >= MPI_THREAD_SERIALIZED;
}

void send_to(int to, const char* data, int bytes) { MPI_Send(data, bytes, MPI_BYTE, to, 0, MPI_COMM_WORLD); }

bool probe(int* from, int* bytes) {
  int found = 0;
  MPI_Status status;
  MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, &status);
  if (found == 0) return false;
  *from = status.MPI_SOURCE;
  MPI_Get_count(&status, MPI_BYTE, bytes);
  return true;
}

void receive(int from, char* data, int bytes) {
  MPI_Recv(data, bytes, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

}  // namespace

const kiln::cli::Mpi* kiln_mpi_1() {
  static constexpr kiln::cli::Mpi mpi{start, send_to, probe, receive, [] { MPI_Finalize(); }};
  return &mpi;
}
