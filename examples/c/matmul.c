// Tunes a small matmul from C, and launches it.
#include <kiln/kiln.h>
#include <stdio.h>
#include <stdlib.h>

static void check(kiln_status status) {
  if (status == KILN_OK) return;
  fprintf(stderr, "%s\n", kiln_last_error());
  exit(1);
}

int main(void) {
  const float weights[2][3] = {{1, 2, 3}, {4, 5, 6}};
  const float x[3] = {1, 0, -1};
  float y[2];

  const kiln_option options[] = {{"device", "cpu"}, {"trials", "1"}};
  kiln_tuner* tuner;
  kiln_operation* matmul;
  check(kiln_tuner_create(options, 2, NULL, NULL, &tuner));
  check(kiln_prepare(tuner, "matmul", "f32", "m=1,n=2,k=3", &matmul));

  const kiln_argument arguments[] = {{"weights", weights, 0}, {"x", x, 0}, {"y", y, 0}};
  check(kiln_launch(matmul, 1, arguments, 3, NULL));

  kiln_winner winner;
  check(kiln_winner_at(matmul, 1, &winner));
  printf("%g %g, by %s (%s)\n", y[0], y[1], winner.kernel, winner.source);
  kiln_operation_destroy(matmul);
  kiln_tuner_destroy(tuner);
  return 0;
}
