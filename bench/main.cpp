#include <spool/autograd/runtime.hpp>

#include "benchmarks.hpp"
#include "common/command_line.hpp"

int main(int argc, char** argv) {
  examples::Program program("spool-bench", "Times spool, and other frameworks in turn with it.");
  bench::Options options;
  const auto add = [&](const char* name, const char* about, void (*run)(const bench::Options&)) {
    return program.command(name, about, [&options, run] { run(options); })
        .text("--python", options.python, "A Python with torch and safetensors")
        .text("--onnx-python", options.onnx_python,
              "One with onnxruntime and onnx, if that is another")
        .text("--data", options.data, "A folder with names/ and ud-ewt/ to take lengths from")
        .number("--rounds", options.rounds, 1, 10'000, "Turns for each side");
  };
  add("train", "Training steps, against PyTorch", bench::training)
      .number("--threads", options.threads, 1, 1024, "Threads for each side")
      .precision()
      .texts("WORKLOAD", options.workloads, "Default: all six");
  add("own", "Users' own cells and per-sample code, against the built-in layers", bench::own_code)
      .texts("WORK", options.workloads, "Part of a row's name. Default: all");
  add("llama", "A small Llama, training and generating, against transformers", bench::llama)
      .texts("WORK", options.workloads, "train, \"generate 1\" or \"generate 32\". Default: all");
  for (examples::Command table : {add("ops", "Single ops, against PyTorch", bench::ops),
                                  add("layers", "Single layers, against PyTorch", bench::layers)}) {
    table.number("--threads", options.threads, 1, 1024, "Threads for each side")
        .texts("NAME", options.workloads, "Part of a row's name. Default: all");
  }
  add("bert", "Tuning and running a BERT, against transformers and ONNX Runtime", bench::bert)
      .required("--model", options.model, "A Hugging Face folder, with onnx/model.onnx in it too");
  for (examples::Command command :
       {add("smol", "A pretrained Llama, against transformers, llama.cpp and PEFT",
            bench::pretrained_llama),
        add("smol-peak", "The other end of smol's peaks", bench::serve_llama_peak)})
    command.required("--model", options.model, "A Hugging Face folder with a Llama");
  add("vocabulary", "Sparse embeddings, and linear_cross_entropy", bench::vocabulary_size);
  add("tape", "Small ops, against libtorch", bench::tape_overhead);
  add("inference", "An LSTM's forward pass, against ONNX Runtime", bench::inference);
  add("growth", "How costs grow with length", bench::growth);
  add("memory", "The long workload's peak memory, against PyTorch", bench::peak_memory);
  add("sharing", "Two trainings at once", bench::sharing);
  add("serve", "The other end of memory and sharing", bench::serve);
  add("cost", "The other end of growth's two sizes", bench::serve_cost);
  add("peak", "The other end of growth's peaks", bench::serve_peak);
  return program.run(argc, argv);
}
