// An ordinary Arm NN application, on its public API: two networks, each run a few times.
//
//     inference BACKEND_FOLDER [OPTION...]
//
//     import    use the caller's buffers in place     short   give an input that is too small
//     threads   run the networks side by side         crash   give an input that is no memory
//     stack     keep the output on the stack          fail    end with status 7
//     fork      go on in two processes
#include <sys/wait.h>
#include <unistd.h>

#include <armnn/Descriptors.hpp>
#include <armnn/INetwork.hpp>
#include <armnn/IRuntime.hpp>
#include <armnn/Version.hpp>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <thread>

using namespace armnn;

static std::set<std::string> options;
static const TensorInfo matrix({2, 4}, DataType::Float32), flat({8}, DataType::Float32);

// abs(x) + x * x, reshaped, and then multiplied by `factor`.
static INetworkPtr build(float factor) {
    INetworkPtr network = INetwork::Create();
    const auto activation = [&](ActivationFunction function, float a = 0) {
        ActivationDescriptor descriptor;
        descriptor.m_Function = function;
        descriptor.m_A = a;
        return network->AddActivationLayer(descriptor);
    };
    const auto connect = [](IConnectableLayer* from, IConnectableLayer* to, const TensorInfo& info,
                            unsigned slot = 0) {
        from->GetOutputSlot(0).Connect(to->GetInputSlot(slot));
        from->GetOutputSlot(0).SetTensorInfo(info);
        return to;
    };
    auto* input = network->AddInputLayer(0);
    auto* absolute = connect(input, activation(ActivationFunction::Abs), matrix);
    auto* square = connect(input, activation(ActivationFunction::Square), matrix);
    auto* sum = connect(absolute, network->AddAdditionLayer(), matrix);
    connect(square, sum, matrix, 1);
    auto* reshaped = connect(sum, network->AddReshapeLayer(ReshapeDescriptor({8})), matrix);
    auto* scaled = connect(reshaped, activation(ActivationFunction::Linear, factor), flat);
    connect(scaled, network->AddOutputLayer(0), flat);
    return network;
}

static NetworkId load(IRuntime& runtime, float factor) {
    const bool import = options.count("import");
#if ARMNN_MAJOR_VERSION < 25
    const OptimizerOptions optimizer;
    const INetworkProperties properties(import, import);
#else
    OptimizerOptionsOpaque optimizer;
    optimizer.SetImportEnabled(import);
    optimizer.SetExportEnabled(import);
    const MemorySource source = import ? MemorySource::Malloc : MemorySource::Undefined;
    const INetworkProperties properties(false, source, source);
#endif
    auto optimized = Optimize(*build(factor), {Compute::CpuRef}, runtime.GetDeviceSpec(), optimizer);
    NetworkId id;
    std::string error;
    if (runtime.LoadNetwork(id, std::move(optimized), error, properties) != Status::Success) {
        throw std::runtime_error(error);
    }
    return id;
}

static float infer(IRuntime& runtime, NetworkId id, float value) {
    // The 28 bytes of a short buffer come out of malloc with room to spare, so nothing crashes.
    std::vector<float> input(options.count("short") ? 7 : 8, value);
    std::vector<float> on_heap(8);
    float on_stack[8];
    float* output = options.count("stack") ? on_stack : on_heap.data();
    const float* source = options.count("crash") ? reinterpret_cast<float*>(4096) : input.data();
    TensorInfo given = runtime.GetInputTensorInfo(id, 0);
#if ARMNN_MAJOR_VERSION >= 27
    given.SetConstant();
#endif
    runtime.EnqueueWorkload(id, {{0, ConstTensor(given, source)}}, {{0, Tensor(flat, output)}});
    return output[0];
}

int main(int argc, char** argv) {
    options.insert(argv + 2, argv + argc);
    IRuntime::CreationOptions creation;
    creation.m_DynamicBackendsPath = argv[1];
    const IRuntimePtr runtime = IRuntime::Create(creation);
    const NetworkId networks[] = {load(*runtime, 2), load(*runtime, 10)};
    float totals[2] = {};
    const auto run = [&](int which, int rounds) {
        for (int round = 0; round < rounds; ++round) {
            totals[which] += infer(*runtime, networks[which], -3);
        }
    };
    if (options.count("fork")) {
        run(0, 1);
        if (fork() != 0) wait(nullptr);
    }
    if (options.count("threads")) {
        std::thread other(run, 1, 50);
        run(0, 50);
        other.join();
    } else {
        for (const int which : {0, 1, 1, 0}) run(which, 1);
    }
    std::printf("%g %g\n", totals[0], totals[1]);
    std::fprintf(stderr, "done\n");
    return options.count("fail") ? 7 : 0;
}
