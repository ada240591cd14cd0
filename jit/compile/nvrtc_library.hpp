// libnvrtc, opened at run time. kiln builds without nvrtc.h; a test holds these declarations against it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "jit/compile/rtc.hpp"

namespace kiln::detail {

struct Nvrtc : Rtc {
  int (*count_archs)(int*) = nullptr;
  int (*get_archs)(int*) = nullptr;

  int version = 0;    // as the driver counts: 13000
  std::string build;  // tells apart two builds of one version
  std::vector<int> archs;
};

// "13.0"
std::string cuda_version_text(int version);

// The folders of the CUDA toolkit's headers: beside the NVRTC at `library`, else wherever NVRTC is looked
// for. Empty if there are none.
std::vector<std::string> toolkit_includes(const std::string& library = {});

// The first NVRTC against which `objection` has nothing to say. If $KILN_NVRTC names a file or a folder, no
// other place is tried. Throws unavailable, with every objection or every place looked at, after `purpose`.
Nvrtc find_nvrtc(const std::function<std::string(const Nvrtc&)>& objection, const std::string& purpose);

}  // namespace kiln::detail
