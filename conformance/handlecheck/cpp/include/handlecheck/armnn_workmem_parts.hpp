// The handles and the allocator that the `workmem` adapter gives to a WorkingMemHandle.
#pragma once

#include <armnn/backends/ICustomAllocator.hpp>
#include <set>

#include "armnn.hpp"

namespace handlecheck::detail {

// Orders h2 before h10.
struct ByNumber {
    bool operator()(const std::string& left, const std::string& right) const {
        return left.size() != right.size() ? left.size() < right.size() : left < right;
    }
};

class WatchedHandle;

struct HandleLog {
    std::map<std::string, WatchedHandle*, std::less<>> alive;
    std::multiset<std::string, ByNumber> mapped, unmapped;
};

// Passes every call to the real handle, and logs what cannot be seen from outside.
class WatchedHandle final : public armnn::ITensorHandle {
public:
    WatchedHandle(Text called, Description made_from, std::unique_ptr<ITensorHandle> real,
                  HandleLog& log)
        : name(called), tensor(std::move(made_from)), real_(std::move(real)), log_(log) {
        log_.alive[name] = this;
    }
    ~WatchedHandle() override { log_.alive.erase(name); }

    const void* Map(bool blocking) const override {
        if (blocking) note(log_.mapped);
        return real_->Map(blocking);
    }
    void Unmap() const override {
        note(log_.unmapped);
        real_->Unmap();
    }
    void Manage() override { real_->Manage(); }
    void Allocate() override { real_->Allocate(); }
    ITensorHandle* GetParent() const override { return real_->GetParent(); }
    armnn::TensorShape GetStrides() const override { return real_->GetStrides(); }
    armnn::TensorShape GetShape() const override { return real_->GetShape(); }
    void CopyOutTo(void* bytes) const override { real_->CopyOutTo(bytes); }
    void CopyInFrom(const void* bytes) override { real_->CopyInFrom(bytes); }
    unsigned GetImportFlags() const override { return real_->GetImportFlags(); }
    bool Import(void* memory, armnn::MemorySource from) override {
        return real_->Import(memory, from);
    }

    const std::string name;
    const Description tensor;

private:
    void note(std::multiset<std::string, ByNumber>& calls) const {
        const Untracked untracked;
        calls.insert(name);
    }

    std::unique_ptr<ITensorHandle> real_;
    HandleLog& log_;
};

// Serves one block of the layout, so that a failure can be aimed at it.
struct BlockAllocator final : armnn::ICustomAllocator {
    explicit BlockAllocator(armnn::MemorySource from) : memory_source(from) {}

    void* allocate(std::size_t size, std::size_t) override {
        void* memory = failing ? nullptr : heap().allocate(size, 256);
        if (!memory) throw std::bad_alloc();
        const Untracked untracked;
        given_out[memory] = size;
        return memory;
    }

    void free(void* memory) override {
        given_out.erase(memory);
        heap().deallocate(memory);
    }

    // Overrides from 21.11 on.
    void* GetMemoryRegionAtOffset(void* memory, std::size_t offset, std::size_t) {
        return static_cast<char*>(memory) + offset;
    }

    armnn::MemorySource GetMemorySourceType() override { return memory_source; }

    armnn::MemorySource memory_source;
    bool failing = false;
    std::map<void*, std::size_t> given_out;
};

}  // namespace handlecheck::detail
