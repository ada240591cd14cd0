// An NVML with one GPU, which draws 200 W. $FAKE_NVML_LOAD and $FAKE_NVML_THROTTLE say how it is doing.
#include <chrono>
#include <cstdlib>

namespace {

unsigned long long number_from(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::strtoull(text, nullptr, 0) : 0;
}

}  // namespace

extern "C" {

int nvmlInit_v2() { return 0; }

int nvmlDeviceGetCount_v2(unsigned* count) {
  *count = 1;
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned /*index*/, void** gpu) {
  *gpu = nullptr;
  return 0;
}

// Like a real one, it moves in steps.
int nvmlDeviceGetTotalEnergyConsumption(void* /*gpu*/, unsigned long long* millijoules) {
  constexpr std::chrono::milliseconds step{20};
  *millijoules = std::chrono::steady_clock::now().time_since_epoch() / step * step.count() * 200;
  return 0;
}

int nvmlDeviceGetUtilizationRates(void* /*gpu*/, unsigned* percent) {
  percent[0] = percent[1] = number_from("FAKE_NVML_LOAD");
  return 0;
}

int nvmlDeviceGetCurrentClocksThrottleReasons(void* /*gpu*/, unsigned long long* reasons) {
  *reasons = number_from("FAKE_NVML_THROTTLE");
  return 0;
}
}
