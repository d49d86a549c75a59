/* The native methods of Calls.java and Rests.java, each of which calls back into Java. */
#include <jni.h>

static volatile jlong sink;

__attribute__((noinline)) static jlong relay(JNIEnv *env, jclass owner, jlong x) {
    for (int i = 0; i < 20000; i++)
        sink += i;
    jmethodID method = (*env)->GetStaticMethodID(env, owner, "calledBack", "(J)J");
    return (*env)->CallStaticLongMethod(env, owner, method, x) + 1;
}

JNIEXPORT jlong JNICALL Java_Calls_descend(JNIEnv *env, jclass owner, jlong x) {
    return relay(env, owner, x) + 1;
}

JNIEXPORT jlong JNICALL Java_Rests_descend(JNIEnv *env, jclass owner, jlong x) {
    return relay(env, owner, x) + 2;
}
