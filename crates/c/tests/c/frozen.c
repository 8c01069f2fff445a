// A program written against release 0.1. It must build and pass for good. Its argument is that
// release's stored tree.

#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "ringgauge.h"

static ringgauge_estimate priced(const ringgauge_system *system, ringgauge_collective collective,
                                 double bytes) {
  ringgauge_estimator *estimator;
  ringgauge_estimate estimate = {.struct_size = sizeof estimate};
  collective.struct_size = sizeof collective;
  collective.op = "all_reduce";
  assert(ringgauge_resolve(system, &collective, &estimator) == RINGGAUGE_STATUS_OK);
  assert(ringgauge_fill_estimate(estimator, bytes, &estimate) == 0);
  assert(estimate.low_ms <= estimate.latency_ms && estimate.latency_ms <= estimate.high_ms);
  assert(estimate.source_file == NULL || strstr(estimate.source_file, ".parquet"));
  ringgauge_estimator_free(estimator);
  return estimate;
}

static void every_option(const ringgauge_system *system) {
  ringgauge_collective near = {.gpus = 8, .dtype = "half", .library = "nccl", .raw = 1};
  ringgauge_estimate measured = priced(system, near, 64 << 20);
  assert(measured.method == RINGGAUGE_METHOD_MEASURED);
  assert(isnan(measured.power_w) && isnan(measured.energy_mj));
  assert(priced(system, near, 3e6).method == RINGGAUGE_METHOD_INTERPOLATED);
  assert(priced(system, near, 1e12).method == RINGGAUGE_METHOD_EXTRAPOLATED);

  ringgauge_collective far = {.gpus = 8, .nodes = 2, .fabric = "efa", .nic_gbps = 1};
  ringgauge_estimate slow = priced(system, far, 64 << 20);
  assert(slow.method == RINGGAUGE_METHOD_MODELLED && slow.latency_ms > 100 * measured.latency_ms);

  ringgauge_collective peer = {.gpus = 8, .backend = "vllm", .backend_version = "0.24.0",
                               .model = "aisimulate", .mode = "silicon", .no_reuse = 1};
  ringgauge_collective listed = {
      .gpus = 8, .model = "aisimulate",
      .tables = "data/h100_sxm/comm/vllm/0.24.0/custom_allreduce_perf.parquet"};
  assert(priced(system, peer, 4096).latency_ms == priced(system, listed, 4096).latency_ms);
}

static void every_status(const ringgauge_system *system) {
  ringgauge_estimator *none;
  ringgauge_collective asked = {.struct_size = sizeof asked, .op = "?", .gpus = 64, .raw = 1};
  assert(ringgauge_resolve(NULL, &asked, &none) == RINGGAUGE_STATUS_NULL_POINTER);
  assert(ringgauge_resolve(system, &asked, &none) == RINGGAUGE_STATUS_INVALID_INPUT);
  asked.op = "all_reduce";
  assert(ringgauge_resolve(system, &asked, &none) == RINGGAUGE_STATUS_NO_DATA);
  asked.tables = "absent";
  ringgauge_status status = ringgauge_resolve(system, &asked, &none);
  assert(status == RINGGAUGE_STATUS_BAD_FILE && status != RINGGAUGE_STATUS_INTERNAL);
  assert(none == NULL && strstr(ringgauge_last_error(), "absent"));
}

static void stored_tree(const char *tree) {
  ringgauge_system_options options = {.struct_size = sizeof options, .name = "mine", .data = tree};
  ringgauge_system *system;
  assert(ringgauge_system_open(&options, &system) == 0);
  ringgauge_collective imported = {.gpus = 16, .nodes = 2, .dtype = "float"};
  assert(priced(system, imported, 1024).method == RINGGAUGE_METHOD_MEASURED);
  ringgauge_system_free(system);
}

int main(int argc, char **argv) {
  ringgauge_system_options options = {.struct_size = sizeof options, .name = "h100_sxm",
                                      .snapshot = "aisimulate-0.13.0.dev20261027",
                                      .nccl_version = "2.27.3"};
  ringgauge_collective collective = {.struct_size = sizeof collective, .op = "all_reduce"};
  ringgauge_system *system;
  ringgauge_estimator *all_reduce;
  const char *findings;
  double bytes[] = {1024, 64 << 20}, latencies_ms[2], latency_ms;

  assert(argc == 2 && strchr(ringgauge_version(), '.'));
  assert(ringgauge_system_open(&options, &system) == 0);
  assert(ringgauge_system_gpus_per_node(system, &collective.gpus) == 0 && collective.gpus == 8);
  assert(ringgauge_resolve(system, &collective, &all_reduce) == 0);
  assert(ringgauge_estimator_findings(all_reduce, &findings) == 0 && strlen(findings) == 0);
  assert(ringgauge_latency_ms(all_reduce, bytes[1], &latency_ms) == 0);
  assert(ringgauge_fill_latency_ms(all_reduce, bytes, 2, latencies_ms) == 0);
  assert(latencies_ms[0] < latency_ms && latencies_ms[1] == latency_ms);
  every_option(system);
  every_status(system);
  stored_tree(argv[1]);
  ringgauge_estimator_free(all_reduce);
  ringgauge_system_free(system);
  printf("%.4f\n", latency_ms);
  return 0;
}
