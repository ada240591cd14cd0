// F32 matmul beside OpenBLAS's sgemm, and oneDNN's matmul and sgemm.
#include <fmt/core.h>

#include "bench/ops/peers.hpp"
#include "kiln/operations/matmul_signature.hpp"
#include "kiln/pack.hpp"
#include "kiln/request.hpp"

namespace kiln::bench::ops {
namespace {

// Who may rearrange the weights before the timing starts.
enum class Packing { nobody, peers, all };

struct Product {
  Gemm gemm;
  std::int64_t batch;
  Floats x;
  Floats weights;
};

Entrant kiln_product(Tuner& tuner, const Product& product, bool packs) {
  const Gemm& gemm = product.gemm;
  const MatMulProblem problem{.m = gemm.m,
                              .n = gemm.n,
                              .k = gemm.k,
                              .layout = packs ? Layout::rows16 : Layout::gguf,
                              .precision = Precision::exact,
                              .batch = product.batch,
                              .x_transposed = gemm.x_transposed,
                              .weights_transposed = gemm.weights_transposed};
  const Request request{"matmul",
                        "f32",
                        {{"m", gemm.m},
                         {"n", gemm.n},
                         {"k", gemm.k},
                         {"layout", packs ? "rows16" : "gguf"},
                         {"precision", "exact"},
                         {"batch", product.batch},
                         {"x_transposed", std::int64_t{gemm.x_transposed}},
                         {"weights_transposed", std::int64_t{gemm.weights_transposed}}}};
  const Prepared<MatMulSignature> matmul(tuner.prepare(make_task(request)), problem);
  Floats weights = product.weights;
  if (packs) {
    weights = Floats(round_up(gemm.n, rows16::rows) * gemm.k);
    pack(find_format("f32"), Layout::rows16, gemm.n, gemm.k, product.weights.data(), weights.data());
  }
  const Floats y(product.batch * gemm.m * gemm.n);
  const Floats scratch(static_cast<std::int64_t>(matmul.workspace_bytes() / sizeof(float)) + 1);
  const MatMulArgs args{.m = gemm.m, .weights = weights.data(), .x = product.x.data(), .y = y.data()};
  const Workspace workspace{scratch.data(), matmul.workspace_bytes()};
  return {winner_of(matmul),
          [matmul, args, workspace, held = std::array{weights, product.x, scratch}] {
            matmul(args, nullptr, workspace);
          },
          [y] { return y.values(); }};
}

template <auto Multiply>
Entrant blas_product(const std::string& name, const Product& product) {
  const Floats y(product.batch * product.gemm.m * product.gemm.n);
  const auto run = [product, y] {
    const Gemm& gemm = product.gemm;
    const auto one = [&](std::int64_t i) {
      (gemm.*Multiply)(product.x.data() + i * gemm.m * gemm.k, product.weights.data() + i * gemm.n * gemm.k,
                       y.data() + i * gemm.m * gemm.n);
    };
    if (product.batch == 1) return one(0);
#pragma omp parallel for
    for (std::int64_t i = 0; i < product.batch; ++i) one(i);
  };
  return {name, run, [y] { return y.values(); }};
}

Entrant onednn_product(const Product& product, bool packs) {
  using namespace onednn;
  const auto [m, n, k, x_transposed, weights_transposed, alpha, beta] = product.gemm;
  const auto matrices = [&](std::int64_t rows, std::int64_t columns, Tag alone, Tag batched) {
    return product.batch == 1 ? f32({rows, columns}, alone) : f32({product.batch, rows, columns}, batched);
  };
  const auto stored = [&](std::int64_t rows, std::int64_t columns, bool by_column) {
    return by_column ? matrices(rows, columns, Tag::ba, Tag::acb)
                     : matrices(rows, columns, Tag::ab, Tag::abc);
  };
  const Floats y(product.batch * m * n);
  const dnnl::memory plain = view(stored(k, n, !weights_transposed), product.weights.data());
  const dnnl::matmul::primitive_desc description(
      engine(), stored(m, k, x_transposed), packs ? matrices(k, n, Tag::any, Tag::any) : plain.get_desc(),
      stored(m, n, false), attributes());
  const Step step(description,
                  {{DNNL_ARG_SRC, view(description.src_desc(), product.x.data())},
                   {DNNL_ARG_WEIGHTS, packs ? reordered(plain, description.weights_desc()) : plain},
                   {DNNL_ARG_DST, view(description.dst_desc(), y.data())}});
  return {step.name() + (packs ? ", packed" : ""), step, [y, held = product] { return y.values(); }};
}

// With the weights as [k, n], which is all the packing that sgemm allows.
Product with_turned_weights(const Product& product) {
  Product turned = product;
  const std::int64_t n = product.gemm.n;
  const std::int64_t k = product.gemm.k;
  turned.gemm.weights_transposed = true;
  turned.weights = Floats(n * k);
  for (std::int64_t i = 0; i < n * k; ++i)
    turned.weights.data()[i % k * n + i / k] = product.weights.data()[i];
  return turned;
}

Case matmul_case(const std::string& group, const Gemm& gemm, Packing packing, std::int64_t batch = 1) {
  const std::string shape = fmt::format(
      "m={} n={} k={}{}{}{}", gemm.m, gemm.n, gemm.k, batch == 1 ? "" : fmt::format(" batch={}", batch),
      gemm.x_transposed ? " x_transposed" : "", gemm.weights_transposed ? " weights_transposed" : "");
  return {"matmul " + group, shape, [=](Tuner& tuner) {
            const Product product{gemm, batch, Floats::random(batch * gemm.m * gemm.k, 1),
                                  Floats::random(batch * gemm.n * gemm.k, 2)};
            Lineup lineup{
                kiln_product(tuner, product, packing == Packing::all),
                {blas_product<&Gemm::by_openblas>(openblas_name(), product),
                 blas_product<&Gemm::by_onednn>("oneDNN sgemm", product), onednn_product(product, false)},
                2 * static_cast<double>(batch * gemm.m * gemm.n * gemm.k)};
            if (packing == Packing::nobody) return lineup;
            const Product turned = with_turned_weights(product);
            lineup.peers.push_back(blas_product<&Gemm::by_openblas>(openblas_name() + ", [k, n]", turned));
            lineup.peers.push_back(onednn_product(product, true));
            return lineup;
          }};
}

}  // namespace

Cases matmul_cases() {
  Cases cases;
  for (const Gemm& gemm : {Gemm{1024, 1024, 1024}, {2048, 2048, 2048}, {1024, 512, 768}})
    cases.push_back(matmul_case("large", gemm, Packing::peers));
  for (const std::int64_t side : {16, 32, 48, 64, 100, 128})
    cases.push_back(matmul_case("small", {side, side, side}, Packing::all));
  for (const Gemm& gemm : {Gemm{4, 768, 768}, {16, 3072, 768}, {197, 197, 64}, {4096, 16, 256}})
    cases.push_back(matmul_case("small", gemm, Packing::all));

  const auto add = [&](const char* group, const Gemm& gemm, std::int64_t batch, std::vector<int> threads) {
    cases.emplace_back(matmul_case(group, gemm, Packing::nobody, batch)).threads = std::move(threads);
  };
  add("unpacked", {32, 32, 32}, 1, {1});
  add("unpacked", {16, 3072, 768}, 1, {1});
  add("unpacked", {197, 197, 64}, 12, {2});
  add("unpacked", {768, 768, 512, true, true}, 1, {2});
  add("odd", {1, 1, 1}, 1, {});
  add("odd", {37, 101, 523, true, false}, 3, {});
  add("odd", {131, 7, 19, false, true}, 2, {});
  return cases;
}

}  // namespace kiln::bench::ops
