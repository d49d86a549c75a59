/** Runs a virtual thread, which yields its carrier from deep in its calls. Needs JDK 21. */
public class Virtual {
    static long sink;

    static void spin() {
        for (long i = 0; i < 100_000; i++)
            sink = sink * 31 + sink / (i | 1);
    }

    static void afterYield() {
        spin();
    }

    static void beforeYield() {
        for (int i = 0; i < 300; i++)
            spin();
    }

    static void nest(int depth, long a, long b, long c, long d, long e, long f, long g) {
        if (depth > 0) {
            nest(depth - 1, a, b, c, d, e, f, g);
            return;
        }
        for (int i = 0; i < 50; i++)
            Thread.yield();
        afterYield();
    }

    static void work() {
        beforeYield();
        for (int i = 0; i < 600; i++)
            nest(i % 7, 1, 2, 3, 4, 5, 6, 7);
    }

    public static void main(String[] arguments) throws Exception {
        Thread.startVirtualThread(Virtual::work).join();
    }
}
