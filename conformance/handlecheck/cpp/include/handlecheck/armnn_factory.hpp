// The questions that Arm NN's runtime puts to a tensor handle factory. Link with libarmnn.
//
//     handlecheck::serve_armnn<Backend>(options, handlecheck::armnn_factory_questions<Backend>());
//
// Backend needs `factory()`, and `import_factory()` if another one makes its importable handles.
#pragma once

#include <armnn/Descriptors.hpp>
#include <armnn/INetwork.hpp>
#include <armnn/backends/ITensorHandleFactory.hpp>

#include "armnn.hpp"

namespace handlecheck {
namespace detail {

template <class Factory>
using InPlace = decltype(&Factory::SupportsInPlaceComputation);
template <class Class>
using FallbackImportDisabled = decltype(Class::FallbackImportDisabled);

// A factory is asked about two layers, and may look at them. Here a pooling layer feeds an output.
inline bool has_capability(armnn::ITensorHandleFactory& factory, armnn::CapabilityClass wanted) {
    static armnn::INetwork* const network = armnn::INetwork::CreateRaw();
    static const auto* const pooling = network->AddPooling2dLayer(armnn::Pooling2dDescriptor());
    static const auto* const output = network->AddOutputLayer(0);
    for (const armnn::Capability& found : factory.GetCapabilities(pooling, output, wanted)) {
        if (found.m_CapabilityClass == wanted) return found.m_Value;
    }
    return false;
}

// What a release cannot ask, its runtime takes to be false.
template <class Factory, class Class = armnn::CapabilityClass>
bool capability_of(Factory& factory, wire::Capability asked) {
    using wire::Capability;
    if (asked == Capability::subtensors) return factory.SupportsSubTensors();
    if (asked == Capability::map_unmap) return factory.SupportsMapUnmap();
    if (asked == Capability::padding_required) {
        return has_capability(factory, Class::PaddingRequired);
    }
    if constexpr (has<InPlace, Factory>) {
        if (asked == Capability::in_place) return factory.SupportsInPlaceComputation();
    }
    if constexpr (has<FallbackImportDisabled, Class>) {
        if (asked == Capability::fallback_import_disabled) {
            return has_capability(factory, Class::FallbackImportDisabled);
        }
    }
    return false;
}

}  // namespace detail

template <class Backend>
ArmnnOperations<Backend> armnn_factory_questions() {
    using Adapter = detail::ArmnnAdapter<Backend>;
    const auto flags = [](Adapter& adapter, wire::Side side) {
        const armnn::ITensorHandleFactory& factory = adapter.factory_of(Kind::importable);
        if (side == wire::Side::import_side) return factory.GetImportFlags();
        return factory.GetExportFlags();
    };
    const auto capability = [](Adapter& adapter, wire::Capability asked) {
        return detail::capability_of(adapter.factory_of(Kind::managed), asked);
    };
    return {{"factory_flags", flags}, {"capability", capability}};
}

}  // namespace handlecheck
