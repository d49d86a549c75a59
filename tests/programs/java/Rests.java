import java.io.IOException;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongSupplier;

/** Threads that come to rest in different ways, below frames of every kind. Run it with -Xbatch.
 * Its argument is the library built from calls.c. */
public class Rests {
    static final Object MONITOR = new Object();

    static class Step { long next(long x) { return x + 1; } }
    static class OtherStep extends Step { long next(long x) { return x + 2; } }
    static Step step = new Step();

    static native long descend(long x);

    static long calledBack(long x) {
        return outer(() -> sleep());
    }

    static long sleep() {
        try {
            Thread.sleep(1_000_000);
        } catch (InterruptedException e) {
            return 1;
        }
        return 0;
    }

    static long park() {
        while (true)
            LockSupport.park();
    }

    static long await() {
        synchronized (MONITOR) {
            try {
                MONITOR.wait();
            } catch (InterruptedException e) {
                return 1;
            }
        }
        return 0;
    }

    static synchronized long enter() {
        return 0;
    }

    static long read() {
        try {
            return System.in.read();
        } catch (IOException e) {
            return 1;
        }
    }

    static long inner(LongSupplier rest) {
        return rest.getAsLong() + 1;
    }

    static long outer(LongSupplier rest) {
        long x = inner(rest);
        return x + 1;
    }

    /** Is compiled for a Step that has no subclass, so loading one deoptimises its frames. */
    static long hopeful(LongSupplier rest) {
        return step.next(outer(rest));
    }

    /** Enters compiled code in the middle of its loop. */
    static long loop(LongSupplier[] work) {
        long x = 0;
        for (int i = 0; i < 200_000; i++)
            x += hopeful(work[i == 199_999 ? 3 : i % 3]);
        return x;
    }

    static void start(String name, Thread.State state, Runnable work) throws InterruptedException {
        Thread thread = new Thread(work, name);
        thread.start();
        while (thread.getState() != state)
            Thread.sleep(5);
    }

    public static void main(String[] arguments) throws Exception {
        System.load(arguments[0]);
        start("interpreted", Thread.State.WAITING, () -> outer(Rests::await));
        LongSupplier[] work = {() -> 0, () -> 1, () -> 2, Rests::park};
        start("deoptimised", Thread.State.WAITING, () -> loop(work));
        step = (Step) Class.forName("Rests$OtherStep").getDeclaredConstructor().newInstance();
        start("compiled", Thread.State.WAITING, () -> loop(work));
        start("native", Thread.State.TIMED_WAITING, () -> descend(1));
        synchronized (Rests.class) {
            start("blocked", Thread.State.BLOCKED, () -> outer(Rests::enter));
            System.out.println("ready");
            outer(Rests::read);
        }
        System.exit(0);
    }
}
