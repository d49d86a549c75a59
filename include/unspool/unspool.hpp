/* unspool for C++11 and later: the current trace, the trace of an exception, and types that own the
 * library's objects. A failure throws unspool::error, or std::bad_alloc.
 *
 * To have throws traced, define UNSPOOL_TRACE_THROWS before including this header, in one source
 * file of the executable. No code that throws or catches changes. With a static C++ runtime, define
 * UNSPOOL_WRAP_THROWS instead, and link with -Wl,--wrap=__cxa_throw. */
#ifndef UNSPOOL_UNSPOOL_HPP
#define UNSPOOL_UNSPOOL_HPP

#include <atomic>
#include <cstring>
#include <exception>
#include <iterator>
#include <memory>
#include <new>
#include <ostream>
#include <stdexcept>
#include <string>
#include <unistd.h>
#include <unspool/unspool.h>

namespace unspool {

class error : public std::runtime_error {
  public:
    explicit error(const usp_error &err) : std::runtime_error(describe(err)), status_(err.status) {
    }
    usp_status status() const noexcept {
        return status_;
    }

  private:
    static std::string describe(const usp_error &err) {
        char line[2 * sizeof err.subject];
        return usp_error_format(&err, line, sizeof line);
    }
    usp_status status_;
};

/* Calls a function of the library whose last parameter is the error, and throws if it fails. */
template <typename Function, typename... Arguments>
void call(Function function, Arguments... arguments) {
    usp_error err;
    usp_status status = function(arguments..., &err);
    if (status == USP_E_MEMORY)
        throw std::bad_alloc();
    if (status != USP_OK)
        throw error(err);
}

template <typename Object, void (*destroy)(Object *)> class owner {
  public:
    owner() noexcept = default;
    explicit owner(Object *object) noexcept : object_(object) {
    }

    /* Calls a function whose last parameters are the new object and the error. */
    template <typename Function, typename... Arguments>
    static owner create(Function function, Arguments... arguments) {
        Object *object = nullptr;
        call(function, arguments..., &object);
        return owner(object);
    }

    Object *get() const noexcept {
        return object_.get();
    }
    Object *release() noexcept {
        return object_.release();
    }
    explicit operator bool() const noexcept {
        return get() != nullptr;
    }

  private:
    struct deleter {
        void operator()(Object *object) const noexcept {
            destroy(object);
        }
    };
    std::unique_ptr<Object, deleter> object_;
};

/* As in C, an object must outlive those that are created from it, so declare it before them. */
using context = owner<usp_context, usp_context_destroy>;
using module = owner<usp_module, usp_module_release>;
using address_space = owner<usp_address_space, usp_address_space_destroy>;
using walker = owner<usp_walker, usp_walker_destroy>;
using symbolizer = owner<usp_symbolizer, usp_symbolizer_destroy>;
using snapshot = owner<usp_snapshot, usp_snapshot_destroy>;
using stacks = owner<usp_stacks, usp_stacks_destroy>;
using overview = owner<usp_overview, usp_overview_destroy>;
using guest_unwinder = owner<usp_guest_unwinder, usp_guest_unwinder_destroy>;

/* A named stack, innermost call first. Copies share their contents, which never change. */
class trace {
  public:
    class iterator {
      public:
        using iterator_category = std::forward_iterator_tag;
        using value_type = usp_trace_frame;
        using difference_type = std::ptrdiff_t;
        using pointer = const usp_trace_frame *;
        using reference = const usp_trace_frame &;

        iterator() noexcept = default;
        iterator(const usp_trace *whole, size_t index) noexcept : whole_(whole), index_(index) {
        }
        pointer operator->() const noexcept {
            return usp_trace_frame_at(whole_, index_);
        }
        reference operator*() const noexcept {
            return *operator->();
        }
        iterator &operator++() noexcept {
            index_++;
            return *this;
        }
        iterator operator++(int) noexcept {
            return {whole_, index_++};
        }
        bool operator==(const iterator &other) const noexcept {
            return index_ == other.index_;
        }
        bool operator!=(const iterator &other) const noexcept {
            return index_ != other.index_;
        }

      private:
        const usp_trace *whole_ = nullptr;
        size_t index_ = 0;
    };

    trace() noexcept = default;

    /* The caller's stack, less its `skip` innermost frames. */
    __attribute__((noinline)) static trace current(size_t skip = 0) {
        usp_trace *made = nullptr;
        usp_error err;
        if (usp_trace_capture(own_context(), skip + (skip < SIZE_MAX), &made, &err) != USP_OK)
            throw std::bad_alloc();
        return trace(made);
    }

    /* Where an exception was first thrown, in whichever thread. Empty if its throw was not traced.
     */
    static trace of(const std::exception_ptr &exception) {
        /* Both libstdc++ and libc++ keep nothing in it but the address of the thrown object. */
        const void *object = nullptr;
        static_assert(sizeof exception == sizeof object, "this C++ runtime is not known");
        std::memcpy(&object, static_cast<const void *>(&exception), sizeof object);
        usp_trace *made = nullptr;
        if (usp_trace_from_exception(own_context(), object, &made, nullptr) == USP_E_MEMORY)
            throw std::bad_alloc();
        return trace(made);
    }

    /* The same for the exception that a catch block or a terminate handler is handling. */
    static trace of_current_exception() {
        return of(std::current_exception());
    }

    /* The snapshot's thread at `index`. */
    static trace of(const stacks &all, size_t index) {
        usp_trace *made = nullptr;
        call(usp_stacks_trace, all.get(), index, &made);
        return trace(made);
    }

    size_t size() const noexcept {
        return get() ? usp_trace_frame_count(get()) : 0;
    }
    bool empty() const noexcept {
        return size() == 0;
    }
    const usp_trace_frame &operator[](size_t index) const noexcept {
        return *usp_trace_frame_at(get(), index);
    }
    iterator begin() const noexcept {
        return {get(), 0};
    }
    iterator end() const noexcept {
        return {get(), size()};
    }

    /* Whether it reaches the thread's first function, and leaves nothing out on the way. */
    bool is_whole() const noexcept {
        for (const usp_trace_frame &call : *this)
            if (call.flags & USP_TRACE_MISSING)
                return false;
        return get() && usp_trace_end_reason(get()) == USP_END_ROOT;
    }

    std::string to_string() const {
        const char *text = "";
        if (get())
            call(usp_trace_text, get(), &text);
        return text;
    }

    /* May be null if the trace is empty. */
    const usp_trace *get() const noexcept {
        return shared_.get();
    }

  private:
    explicit trace(usp_trace *made) : shared_(made, usp_trace_destroy) {
    }

    /* Keeps debug data from one trace to the next. It is never destroyed, so that the destructors
     * of statics and other threads can take traces while the program exits. A child of fork makes
     * its own, since one of its parent's threads may have held a lock. */
    static usp_context *own_context() {
        struct of_process {
            pid_t pid;
            context kept;
            of_process *parents; /* so that a leak checker finds those */
        };
        static std::atomic<of_process *> shared{nullptr};
        of_process *known = shared.load();
        if (known && known->pid == getpid())
            return known->kept.get();
        usp_context_options options = {};
        options.size = sizeof options;
        options.module_budget = size_t{1} << 30;
        std::unique_ptr<of_process> made(
            new of_process{getpid(), context::create(usp_context_create, &options), known});
        if (shared.compare_exchange_strong(known, made.get()))
            known = made.release();
        return known->kept.get();
    }

    std::shared_ptr<const usp_trace> shared_;
};

inline std::ostream &operator<<(std::ostream &out, const trace &shown) {
    return out << shown.to_string();
}

} // namespace unspool

#endif

#if (defined(UNSPOOL_TRACE_THROWS) || defined(UNSPOOL_WRAP_THROWS)) && !defined(UNSPOOL_HAS_HOOK)
#define UNSPOOL_HAS_HOOK

#ifndef __linux__
#error "unspool traces throws only on Linux"
#endif

#include <dlfcn.h>

/* NOLINTBEGIN(misc-definitions-in-headers): one source file asks for these definitions. */
namespace unspool {
namespace hook {

/* The functions get their linker names by label, since <cxxabi.h> may declare those otherwise. */
using throw_function = void(void *object, void *type, usp_destructor *destructor);

#ifdef UNSPOOL_WRAP_THROWS
throw_function throw_with_note __asm__("__wrap___cxa_throw");
throw_function wrapped_throw __asm__("__real___cxa_throw");

inline throw_function *runtime_throw() {
    return wrapped_throw;
}
#else
throw_function throw_with_note __asm__("__cxa_throw");

/* This lies beside __cxa_throw in a static runtime, which the hook could not find when it runs. So
 * such a program fails to link, with two definitions of __cxa_throw. */
void runtime_rethrow() __asm__("__cxa_rethrow");
__attribute__((used)) void (*require_shared_runtime)() = runtime_rethrow;

inline throw_function *runtime_throw() {
    static std::atomic<void *> found{nullptr};
    if (!found.load(std::memory_order_relaxed))
        found.store(dlsym(RTLD_NEXT, "__cxa_throw"), std::memory_order_relaxed);
    return reinterpret_cast<throw_function *>(found.load(std::memory_order_relaxed));
}

/* dlsym forgets what dlerror would say, so it is not left to the first throw. */
__attribute__((constructor(101))) static void find_runtime_throw() {
    runtime_throw();
}
#endif

/* An optimised build ends this with a jump, so the runtime has no more frames to unwind. */
__attribute__((used, noinline, visibility("default"))) void
throw_with_note(void *object, void *type, usp_destructor *destructor) {
    runtime_throw()(object, type,
                    usp_note_exception(object, destructor, __builtin_return_address(0)));
}

} // namespace hook
} // namespace unspool
/* NOLINTEND(misc-definitions-in-headers) */

#endif
