// A tensor handle and a pooling memory manager that meet `ref-overlay`. Replace them with yours.
#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>
#include <cstring>
#include <list>
#include <optional>
#include <stdexcept>
#include <vector>

// An exception is reported by the name of its class.
struct InvalidArgumentException : std::logic_error {
    using std::logic_error::logic_error;
};

struct NullPointerException : std::logic_error {
    using std::logic_error::logic_error;
};

// Where the bytes of tensors come from.
struct Allocator {
    virtual ~Allocator() = default;
    virtual void* allocate(std::size_t size) { return ::operator new(size); }
    virtual void deallocate(void* memory, std::size_t) { ::operator delete(memory); }
};

inline Allocator default_allocator;
inline Allocator* tensor_allocator = &default_allocator;

class Storage {
public:
    explicit Storage(std::size_t size) : size_(size), data_(allocator_->allocate(size)) {}
    ~Storage() { allocator_->deallocate(data_, size_); }
    Storage(const Storage&) = delete;
    Storage& operator=(const Storage&) = delete;

    void* data() const { return data_; }

private:
    Allocator* allocator_ = tensor_allocator;
    std::size_t size_;
    void* data_;
};

struct Pool {
    std::size_t size = 0;
    std::optional<Storage> block;
};

class MemoryManager {
public:
    // Starts a lifetime in the pool that was offered last, or else in a new one.
    Pool* take(std::size_t size) {
        if (on_offer_.empty()) on_offer_.push_back(&pools_.emplace_front());
        Pool* pool = on_offer_.back();
        on_offer_.pop_back();
        assert(!pool->block && "a pool cannot grow while it is acquired");
        pool->size = std::max(pool->size, size);
        return pool;
    }

    void offer(Pool* pool) { on_offer_.push_back(pool); }

    void acquire() {
        for (Pool& pool : pools_) {
            assert(!pool.block && "acquired twice");
            pool.block.emplace(pool.size);
        }
    }

    void release() {
        for (Pool& pool : pools_) {
            assert(pool.block && "released but not acquired");
            pool.block.reset();
        }
    }

private:
    std::list<Pool> pools_;
    std::vector<Pool*> on_offer_;
};

class TensorHandle {
public:
    TensorHandle(std::vector<unsigned> shape, std::size_t element_size, MemoryManager* manager)
        : shape_(std::move(shape)), strides_(shape_.size()), element_size_(element_size),
          size_(element_size), manager_(manager) {
        for (std::size_t i = shape_.size(); i-- > 0;) {
            strides_[i] = size_;
            size_ *= shape_[i];
        }
    }

    void manage() {
        assert(!pool_ && !own_ && "managed twice, or after allocate");
        if (manager_) pool_ = manager_->take(size_);
    }

    void allocate() {
        if (own_) throw InvalidArgumentException("the handle has storage already");
        if (pool_) {
            manager_->offer(pool_);
        } else {
            own_.emplace(size_);
        }
    }

    // An import lies over whatever storage the handle has.
    void* map() const {
        if (imported_) return imported_;
        if (own_) return own_->data();
        if (!pool_) throw NullPointerException("the handle has no storage");
        assert(pool_->block && "mapped before acquire");
        return pool_->block ? pool_->block->data() : nullptr;
    }

    bool can_import(const void* memory) const {
        return reinterpret_cast<std::uintptr_t>(memory) % element_size_ == 0;
    }

    // A refusal also removes the import that was in place.
    bool import_memory(void* memory) {
        const bool accepted = can_import(memory);
        imported_ = accepted ? memory : nullptr;
        return accepted;
    }

    void copy_in(const void* bytes) { std::memcpy(map(), bytes, size_); }
    void copy_out(void* bytes) const { std::memcpy(bytes, map(), size_); }

    const std::vector<unsigned>& shape() const { return shape_; }
    const std::vector<std::size_t>& strides() const { return strides_; }
    std::size_t size() const { return size_; }

private:
    std::vector<unsigned> shape_;
    std::vector<std::size_t> strides_;
    std::size_t element_size_, size_;
    MemoryManager* manager_;
    Pool* pool_ = nullptr;
    std::optional<Storage> own_;
    void* imported_ = nullptr;
};
