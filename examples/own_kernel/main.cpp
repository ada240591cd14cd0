// Tunes and runs an operation of its own. With a folder, it also leaves a bundle and an exported header
// there.
//
//     own_kernel [DEVICE [FOLDER]]
#include <filesystem>
#include <iostream>
#include <kiln/export.hpp>
#include <kiln/files.hpp>
#include <kiln/prebuild.hpp>
#include <kiln/tuner.hpp>
#include <vector>

#include "axpy.hpp"

int main(int argc, char** argv) try {
  const std::string here = std::filesystem::absolute(__FILE__).parent_path();
  kiln::Tuner tuner{{.device = argc > 1 ? argv[1] : "", .trials = 3, .include_dirs = {here}}};
  const AxpyProblem problem{.m = 3, .n = 1000};
  const auto axpy = tuner.prepare<Axpy>(problem);
  const kiln::Result& result = axpy.results().front();
  std::cout << result.kernel << " " << to_string(result.params) << " (" << to_string(result.source) << ")\n";

  std::vector<float> values(3000, 1);
  kiln::Buffer x = tuner.allocate(values.size() * sizeof(float));
  kiln::Buffer y = tuner.allocate(x.size());
  x.write(values.data(), x.size());
  y.write(values.data(), y.size());
  axpy({.m = 3, .a = 2, .x = static_cast<float*>(x.data()), .y = static_cast<float*>(y.data())});
  y.read(values.data(), y.size());
  if (values != std::vector<float>(3000, 3)) throw std::runtime_error("the result is wrong");
  std::cout << "right\n";
  if (argc < 3) return 0;

  const std::string folder = argv[2];
  const kiln::Task task = kiln::make_task<Axpy>(problem);
  kiln::prebuild({task}, {"native", "sm_90"}, folder + "/axpy.kiln", tuner.options());

  kiln::HeaderWriter header(tuner.options());
  for (const char* arch : {"native", "sm_80"}) header.add(task, arch);
  kiln::write_file_atomically(folder + "/axpy_tuned.hpp", header.text("tuned", {"axpy.hpp"}));
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
