<abi-corpus version="2.1" architecture="elf-amd-x86_64" soname="libunspool.so.0">
  <elf-function-symbols>
    <elf-symbol name="usp_address_space_add_image" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_address_space_add_mapping" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_address_space_clone" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_address_space_create" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_address_space_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_address_space_find" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_address_space_remove" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_address_space_set_pointer_auth_mask" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_backtrace" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_capture" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_context_add_symbols" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_context_add_symbols_from_environment" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_context_create" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_context_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_cpu_name" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_crash_annotate" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_crash_handler_install" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_crash_handler_install_with" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_crash_handler_prepare_thread" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_end_name" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_error_format" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_guest_unwinder_create" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_guest_unwinder_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_guest_unwinder_lookup" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_guest_unwinder_result" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_guest_unwinder_unknown_runtime" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_guest_unwinder_walk" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_method_name" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_binary_path" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_code_id" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_debug_id" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_debug_path" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_find_section" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_from_identity" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_link_base" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_name" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_open" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_open_memory" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_path" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_problem_at" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_release" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_module_retain" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_note_exception" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_overview_create" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_overview_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_overview_input" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_overview_signature" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_overview_warning" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_overview_write" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_print_backtrace" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_print_trace" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_register_name" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_address_space" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_annotation_at" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_capture" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_cpu" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_crash" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_module_at" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_open" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_os" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_pid" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_thread_at" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_time" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_walk" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_walk_mixed" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_warning" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_snapshot_write_minidump" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_stacks_cause" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_stacks_create" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_stacks_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_stacks_signature" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_stacks_trace" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_stacks_warning" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_stacks_write" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_symbolizer_batch_result" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_symbolizer_create" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_symbolizer_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_symbolizer_lookup" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_symbolizer_lookup_batch" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_symbolizer_result" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_capture" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_end_reason" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_frame_at" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_frame_count" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_from_backtrace" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_from_exception" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_text" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_trace_warning" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_version" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_walker_create" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_walker_destroy" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_walker_get_counters" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_walker_walk" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
    <elf-symbol name="usp_walker_walk_batch" version="UNSPOOL_0.1" is-default-version="yes" type="func-type" binding="global-binding" visibility="default-visibility" is-defined="yes" />
  </elf-function-symbols>
  <abi-instr address-size="64" path="0-error.c" language="LANG_C11">
    <type-decl name="char" size-in-bits="8" id="a84c031d" />
    <array-type-def dimensions="1" type-id="a84c031d" size-in-bits="4096" id="9b924fd5">
      <subrange length="512" type-id="f0981eeb" id="c11630dd" />
    </array-type-def>
    <enum-decl name="usp_status" id="1389088b">
      <underlying-type type-id="9cac1fee" />
      <enumerator name="USP_OK" value="0" />
      <enumerator name="USP_E_MISSING" value="1" />
      <enumerator name="USP_E_MALFORMED" value="2" />
      <enumerator name="USP_E_UNSUPPORTED" value="3" />
      <enumerator name="USP_E_ARG" value="4" />
      <enumerator name="USP_E_MEMORY" value="5" />
      <enumerator name="USP_E_SYSTEM" value="6" />
      <enumerator name="USP_E_MISMATCH" value="7" />
      <enumerator name="USP_E_LIMIT" value="8" />
    </enum-decl>
    <type-decl name="int" size-in-bits="32" id="95e97e5e" />
    <class-decl name="usp_error" size-in-bits="4352" is-struct="yes" visibility="default" id="43a7bc42">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="status" type-id="17e2e28f" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="system_error" type-id="95e97e5e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="where" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="why" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="offset" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="subject" type-id="9b924fd5" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="__uint64_t" type-id="f0981eeb" id="8910171f" />
    <typedef-decl name="size_t" type-id="f0981eeb" id="b59d7dce" />
    <typedef-decl name="uint64_t" type-id="8910171f" id="9c313c2d" />
    <typedef-decl name="usp_error" type-id="43a7bc42" id="4a523a71" />
    <typedef-decl name="usp_status" type-id="1389088b" id="17e2e28f" />
    <type-decl name="unnamed-enum-underlying-type-32" is-anonymous="yes" size-in-bits="32" alignment-in-bits="32" id="9cac1fee" />
    <type-decl name="unsigned long int" size-in-bits="64" id="f0981eeb" />
    <pointer-type-def type-id="a84c031d" size-in-bits="64" id="26a90f95" />
    <qualified-type-def type-id="a84c031d" const="yes" id="9b45d938" />
    <pointer-type-def type-id="9b45d938" size-in-bits="64" id="80f4b756" />
    <qualified-type-def type-id="4a523a71" const="yes" id="119a6381" />
    <pointer-type-def type-id="119a6381" size-in-bits="64" id="610ae631" />
    <function-decl name="usp_version" mangled-name="usp_version" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_version@@UNSPOOL_0.1">
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_error_format" mangled-name="usp_error_format" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_error_format@@UNSPOOL_0.1">
      <parameter type-id="610ae631" name="err" />
      <parameter type-id="26a90f95" name="buffer" />
      <parameter type-id="b59d7dce" name="size" />
      <return type-id="80f4b756" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="1-annotations.c" language="LANG_C11">
    <function-decl name="usp_crash_annotate" mangled-name="usp_crash_annotate" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_crash_annotate@@UNSPOOL_0.1">
      <parameter type-id="80f4b756" name="key" />
      <parameter type-id="80f4b756" name="value" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="2-exceptions.c" language="LANG_C11">
    <typedef-decl name="usp_context" type-id="2dc841f7" id="41e5189c" />
    <typedef-decl name="usp_destructor" type-id="c5c76c9c" id="f349137e" />
    <typedef-decl name="usp_trace" type-id="c6980c85" id="7dbd84ce" />
    <pointer-type-def type-id="41e5189c" size-in-bits="64" id="a6891caf" />
    <pointer-type-def type-id="f349137e" size-in-bits="64" id="53747d93" />
    <pointer-type-def type-id="4a523a71" size-in-bits="64" id="92220520" />
    <pointer-type-def type-id="7dbd84ce" size-in-bits="64" id="35ef6635" />
    <pointer-type-def type-id="35ef6635" size-in-bits="64" id="06ddc2cd" />
    <pointer-type-def type-id="48b5725f" size-in-bits="64" id="eaa32e2f" />
    <class-decl name="usp_context" is-struct="yes" is-declaration-only="yes" id="2dc841f7" />
    <class-decl name="usp_trace" is-struct="yes" is-declaration-only="yes" id="c6980c85" />
    <type-decl name="void" id="48b5725f" />
    <function-decl name="usp_note_exception" mangled-name="usp_note_exception" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_note_exception@@UNSPOOL_0.1">
      <parameter type-id="eaa32e2f" name="exception" />
      <parameter type-id="53747d93" name="destructor" />
      <parameter type-id="eaa32e2f" name="thrower" />
      <return type-id="53747d93" />
    </function-decl>
    <function-decl name="usp_trace_from_exception" mangled-name="usp_trace_from_exception" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_from_exception@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="eaa32e2f" name="exception" />
      <parameter type-id="06ddc2cd" name="trace" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-type size-in-bits="64" id="c5c76c9c">
      <parameter type-id="eaa32e2f" />
      <return type-id="48b5725f" />
    </function-type>
  </abi-instr>
  <abi-instr address-size="64" path="3-install.c" language="LANG_C11">
    <function-decl name="usp_crash_handler_install" mangled-name="usp_crash_handler_install" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_crash_handler_install@@UNSPOOL_0.1">
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="4-handler.c" language="LANG_C11">
    <function-decl name="usp_crash_handler_prepare_thread" mangled-name="usp_crash_handler_prepare_thread" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_crash_handler_prepare_thread@@UNSPOOL_0.1">
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="5-install.c" language="LANG_C11">
    <class-decl name="usp_crash_options" size-in-bits="320" is-struct="yes" visibility="default" id="7365fcfe">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="max_dumps" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="max_dump_bytes" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="dump_folder" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="version" type-id="80f4b756" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="__uint32_t" type-id="f0981eec" id="62f1140c" />
    <typedef-decl name="uint32_t" type-id="62f1140c" id="8f92235e" />
    <typedef-decl name="usp_crash_options" type-id="7365fcfe" id="0c748f45" />
    <type-decl name="unsigned int" size-in-bits="32" id="f0981eec" />
    <qualified-type-def type-id="0c748f45" const="yes" id="12498835" />
    <pointer-type-def type-id="12498835" size-in-bits="64" id="e8c148cd" />
    <function-decl name="usp_crash_handler_install_with" mangled-name="usp_crash_handler_install_with" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_crash_handler_install_with@@UNSPOOL_0.1">
      <parameter type-id="e8c148cd" name="options" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="6-own_trace.c" language="LANG_C11">
    <type-decl name="bool" size-in-bits="8" id="c894953d" />
    <enum-decl name="usp_cpu" id="12792c6d">
      <underlying-type type-id="9cac1fee" />
      <enumerator name="USP_CPU_UNKNOWN" value="0" />
      <enumerator name="USP_CPU_X86_64" value="1" />
      <enumerator name="USP_CPU_X86" value="2" />
      <enumerator name="USP_CPU_AARCH64" value="3" />
      <enumerator name="USP_CPU_ARM" value="4" />
      <enumerator name="USP_CPU_WASM32" value="5" />
    </enum-decl>
    <class-decl name="_IO_FILE" is-struct="yes" is-declaration-only="yes" id="ec1ed955" />
    <class-decl name="usp_allocator" size-in-bits="128" is-struct="yes" visibility="default" id="17fa4d69">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="resize" type-id="b3d6475a" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="context" type-id="eaa32e2f" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_context" is-struct="yes" is-declaration-only="yes" id="2dc841f7" />
    <typedef-decl name="FILE" type-id="ec1ed955" id="aa12d1ba" />
    <typedef-decl name="usp_allocator" type-id="17fa4d69" id="8a88ec32" />
    <typedef-decl name="usp_cpu" type-id="12792c6d" id="f2da92a9" />
    <typedef-decl name="usp_module" type-id="b1fcebdc" id="dc80513d" />
    <pointer-type-def type-id="aa12d1ba" size-in-bits="64" id="822cd80b" />
    <qualified-type-def type-id="80f4b756" const="yes" id="b99c00c9" />
    <pointer-type-def type-id="b99c00c9" size-in-bits="64" id="13956559" />
    <qualified-type-def type-id="8a88ec32" const="yes" id="c2f91262" />
    <pointer-type-def type-id="c2f91262" size-in-bits="64" id="3617c758" />
    <pointer-type-def type-id="dc80513d" size-in-bits="64" id="638b4f3a" />
    <pointer-type-def type-id="696fd3b0" size-in-bits="64" id="b3d6475a" />
    <qualified-type-def type-id="eaa32e2f" const="yes" id="83be723c" />
    <pointer-type-def type-id="83be723c" size-in-bits="64" id="7acd98a2" />
    <class-decl name="usp_module" is-struct="yes" is-declaration-only="yes" id="b1fcebdc" />
    <function-decl name="usp_trace_capture" mangled-name="usp_trace_capture" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_capture@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="b59d7dce" name="skip" />
      <parameter type-id="06ddc2cd" name="trace" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_trace_from_backtrace" mangled-name="usp_trace_from_backtrace" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_from_backtrace@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="7acd98a2" name="frames" />
      <parameter type-id="95e97e5e" name="count" />
      <parameter type-id="06ddc2cd" name="trace" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_print_trace" mangled-name="usp_print_trace" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_print_trace@@UNSPOOL_0.1">
      <parameter type-id="822cd80b" name="out" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_print_backtrace" mangled-name="usp_print_backtrace" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_print_backtrace@@UNSPOOL_0.1">
      <parameter type-id="822cd80b" name="out" />
      <parameter type-id="7acd98a2" name="frames" />
      <parameter type-id="95e97e5e" name="count" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-type size-in-bits="64" id="696fd3b0">
      <parameter type-id="eaa32e2f" />
      <parameter type-id="eaa32e2f" />
      <parameter type-id="b59d7dce" />
      <return type-id="eaa32e2f" />
    </function-type>
  </abi-instr>
  <abi-instr address-size="64" path="7-context.c" language="LANG_C11">
    <class-decl name="usp_context_options" size-in-bits="704" is-struct="yes" visibility="default" id="83880486">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="allocator" type-id="3617c758" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="sysroot" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="cache_folder" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="on_progress" type-id="88a972dd" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="320">
        <var-decl name="on_warning" type-id="7e72b4e6" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="384">
        <var-decl name="listener" type-id="eaa32e2f" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="448">
        <var-decl name="cancels_downloads" type-id="0bec2760" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="512">
        <var-decl name="module_budget" type-id="b59d7dce" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="576">
        <var-decl name="disk_cache_size" type-id="b59d7dce" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="640">
        <var-decl name="disk_cache_folder" type-id="80f4b756" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="usp_context_options" type-id="83880486" id="08afc2c1" />
    <pointer-type-def type-id="9b3b543e" size-in-bits="64" id="0bec2760" />
    <qualified-type-def type-id="08afc2c1" const="yes" id="15e50551" />
    <pointer-type-def type-id="15e50551" size-in-bits="64" id="f287a0a1" />
    <pointer-type-def type-id="a6891caf" size-in-bits="64" id="aed7e55f" />
    <pointer-type-def type-id="c50c6191" size-in-bits="64" id="88a972dd" />
    <pointer-type-def type-id="372830dc" size-in-bits="64" id="7e72b4e6" />
    <function-decl name="usp_context_create" mangled-name="usp_context_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_context_create@@UNSPOOL_0.1">
      <parameter type-id="f287a0a1" name="options" />
      <parameter type-id="aed7e55f" name="context" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_context_destroy" mangled-name="usp_context_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_context_destroy@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_context_add_symbols" mangled-name="usp_context_add_symbols" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_context_add_symbols@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="80f4b756" name="place" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_context_add_symbols_from_environment" mangled-name="usp_context_add_symbols_from_environment" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_context_add_symbols_from_environment@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-type size-in-bits="64" id="9b3b543e">
      <parameter type-id="eaa32e2f" />
      <return type-id="c894953d" />
    </function-type>
    <function-type size-in-bits="64" id="c50c6191">
      <parameter type-id="eaa32e2f" />
      <parameter type-id="80f4b756" />
      <parameter type-id="9c313c2d" />
      <parameter type-id="9c313c2d" />
      <return type-id="48b5725f" />
    </function-type>
    <function-type size-in-bits="64" id="372830dc">
      <parameter type-id="eaa32e2f" />
      <parameter type-id="610ae631" />
      <return type-id="48b5725f" />
    </function-type>
  </abi-instr>
  <abi-instr address-size="64" path="8-arch.c" language="LANG_C11">
    <function-decl name="usp_cpu_name" mangled-name="usp_cpu_name" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_cpu_name@@UNSPOOL_0.1">
      <parameter type-id="f2da92a9" name="cpu" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_register_name" mangled-name="usp_register_name" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_register_name@@UNSPOOL_0.1">
      <parameter type-id="f2da92a9" name="cpu" />
      <parameter type-id="f0981eec" name="number" />
      <return type-id="80f4b756" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="9-address_space.c" language="LANG_C11">
    <enum-decl name="usp_os" id="e98db7d3">
      <underlying-type type-id="9cac1fee" />
      <enumerator name="USP_OS_UNKNOWN" value="0" />
      <enumerator name="USP_OS_LINUX" value="1" />
      <enumerator name="USP_OS_ANDROID" value="2" />
      <enumerator name="USP_OS_MACOS" value="3" />
      <enumerator name="USP_OS_WINDOWS" value="4" />
    </enum-decl>
    <class-decl name="usp_address_space" is-struct="yes" is-declaration-only="yes" id="c2df9971" />
    <typedef-decl name="usp_address_space" type-id="c2df9971" id="8120585a" />
    <typedef-decl name="usp_os" type-id="e98db7d3" id="8c5261b7" />
    <qualified-type-def type-id="8120585a" const="yes" id="5220e24a" />
    <pointer-type-def type-id="5220e24a" size-in-bits="64" id="a9c45d20" />
    <pointer-type-def type-id="9c313c2d" size-in-bits="64" id="5d6479ae" />
    <pointer-type-def type-id="8120585a" size-in-bits="64" id="a3cc5f29" />
    <pointer-type-def type-id="a3cc5f29" size-in-bits="64" id="ddb991b9" />
    <function-decl name="usp_address_space_create" mangled-name="usp_address_space_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_address_space_create@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="8c5261b7" name="os" />
      <parameter type-id="ddb991b9" name="space" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_address_space_clone" mangled-name="usp_address_space_clone" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_address_space_clone@@UNSPOOL_0.1">
      <parameter type-id="a9c45d20" name="original" />
      <parameter type-id="ddb991b9" name="space" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_address_space_destroy" mangled-name="usp_address_space_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_address_space_destroy@@UNSPOOL_0.1">
      <parameter type-id="a3cc5f29" name="space" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_address_space_add_image" mangled-name="usp_address_space_add_image" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_address_space_add_image@@UNSPOOL_0.1">
      <parameter type-id="a3cc5f29" name="space" />
      <parameter type-id="638b4f3a" name="module" />
      <parameter type-id="9c313c2d" name="load_address" />
      <parameter type-id="9c313c2d" name="size" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_address_space_add_mapping" mangled-name="usp_address_space_add_mapping" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_address_space_add_mapping@@UNSPOOL_0.1">
      <parameter type-id="a3cc5f29" name="space" />
      <parameter type-id="638b4f3a" name="module" />
      <parameter type-id="9c313c2d" name="address" />
      <parameter type-id="9c313c2d" name="size" />
      <parameter type-id="9c313c2d" name="file_offset" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_address_space_remove" mangled-name="usp_address_space_remove" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_address_space_remove@@UNSPOOL_0.1">
      <parameter type-id="a3cc5f29" name="space" />
      <parameter type-id="9c313c2d" name="address" />
      <parameter type-id="9c313c2d" name="size" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_address_space_find" mangled-name="usp_address_space_find" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_address_space_find@@UNSPOOL_0.1">
      <parameter type-id="a9c45d20" name="space" />
      <parameter type-id="9c313c2d" name="address" />
      <parameter type-id="5d6479ae" name="offset" />
      <return type-id="638b4f3a" />
    </function-decl>
    <function-decl name="usp_address_space_set_pointer_auth_mask" mangled-name="usp_address_space_set_pointer_auth_mask" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_address_space_set_pointer_auth_mask@@UNSPOOL_0.1">
      <parameter type-id="a3cc5f29" name="space" />
      <parameter type-id="9c313c2d" name="mask" />
      <return type-id="48b5725f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="10-description.c" language="LANG_C11">
    <class-decl name="usp_module" is-struct="yes" is-declaration-only="yes" id="b1fcebdc" />
    <class-decl name="usp_module_identity" size-in-bits="384" is-struct="yes" visibility="default" id="780bbe67">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="os" type-id="8c5261b7" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="cpu" type-id="f2da92a9" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="96">
        <var-decl name="reserved" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="path" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="code_id" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="debug_id" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="320">
        <var-decl name="debug_name" type-id="80f4b756" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="usp_module_identity" type-id="780bbe67" id="7e2a77c4" />
    <qualified-type-def type-id="dc80513d" const="yes" id="178319ad" />
    <pointer-type-def type-id="178319ad" size-in-bits="64" id="8a612f85" />
    <qualified-type-def type-id="7e2a77c4" const="yes" id="00c3e154" />
    <pointer-type-def type-id="00c3e154" size-in-bits="64" id="b25bf95a" />
    <pointer-type-def type-id="638b4f3a" size-in-bits="64" id="c44d7630" />
    <function-decl name="usp_module_from_identity" mangled-name="usp_module_from_identity" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_from_identity@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="b25bf95a" name="identity" />
      <parameter type-id="c44d7630" name="module" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_module_code_id" mangled-name="usp_module_code_id" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_code_id@@UNSPOOL_0.1">
      <parameter type-id="8a612f85" name="module" />
      <parameter type-id="26a90f95" name="text" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_module_debug_id" mangled-name="usp_module_debug_id" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_debug_id@@UNSPOOL_0.1">
      <parameter type-id="8a612f85" name="module" />
      <parameter type-id="26a90f95" name="text" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_module_binary_path" mangled-name="usp_module_binary_path" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_binary_path@@UNSPOOL_0.1">
      <parameter type-id="638b4f3a" name="module" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_module_debug_path" mangled-name="usp_module_debug_path" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_debug_path@@UNSPOOL_0.1">
      <parameter type-id="638b4f3a" name="module" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_module_link_base" mangled-name="usp_module_link_base" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_link_base@@UNSPOOL_0.1">
      <parameter type-id="638b4f3a" name="module" />
      <return type-id="9c313c2d" />
    </function-decl>
    <function-decl name="usp_module_find_section" mangled-name="usp_module_find_section" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_find_section@@UNSPOOL_0.1">
      <parameter type-id="638b4f3a" name="module" />
      <parameter type-id="80f4b756" name="name" />
      <parameter type-id="5d6479ae" name="offset" />
      <parameter type-id="5d6479ae" name="size" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="11-module.c" language="LANG_C11">
    <function-decl name="usp_module_open" mangled-name="usp_module_open" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_open@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="80f4b756" name="path" />
      <parameter type-id="f2da92a9" name="cpu" />
      <parameter type-id="c44d7630" name="module" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_module_open_memory" mangled-name="usp_module_open_memory" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_open_memory@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="80f4b756" name="name" />
      <parameter type-id="eaa32e2f" name="data" />
      <parameter type-id="b59d7dce" name="size" />
      <parameter type-id="c44d7630" name="module" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_module_path" mangled-name="usp_module_path" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_path@@UNSPOOL_0.1">
      <parameter type-id="8a612f85" name="module" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_module_name" mangled-name="usp_module_name" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_name@@UNSPOOL_0.1">
      <parameter type-id="8a612f85" name="module" />
      <return type-id="80f4b756" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="12-sharing.c" language="LANG_C11">
    <function-decl name="usp_module_retain" mangled-name="usp_module_retain" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_retain@@UNSPOOL_0.1">
      <parameter type-id="638b4f3a" name="module" />
      <return type-id="638b4f3a" />
    </function-decl>
    <function-decl name="usp_module_release" mangled-name="usp_module_release" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_release@@UNSPOOL_0.1">
      <parameter type-id="638b4f3a" name="module" />
      <return type-id="48b5725f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="13-forms.c" language="LANG_C11">
    <enum-decl name="usp_end" id="fcb8f6ee">
      <underlying-type type-id="9cac1fee" />
      <enumerator name="USP_END_ROOT" value="0" />
      <enumerator name="USP_END_STACK_EXHAUSTED" value="1" />
      <enumerator name="USP_END_NO_MODULE" value="2" />
      <enumerator name="USP_END_NO_BINARY" value="3" />
      <enumerator name="USP_END_NO_RULE" value="4" />
      <enumerator name="USP_END_BAD_RULE" value="5" />
      <enumerator name="USP_END_LOST_REGISTER" value="6" />
      <enumerator name="USP_END_CANNOT_UNWIND" value="7" />
      <enumerator name="USP_END_DEPTH_LIMIT" value="8" />
      <enumerator name="USP_END_OF_LIST" value="9" />
    </enum-decl>
    <enum-decl name="usp_method" id="878c78dc">
      <underlying-type type-id="9cac1fee" />
      <enumerator name="USP_METHOD_REGISTERS" value="0" />
      <enumerator name="USP_METHOD_TABLE" value="1" />
      <enumerator name="USP_METHOD_ANALYSIS" value="2" />
      <enumerator name="USP_METHOD_FRAME_POINTER" value="3" />
      <enumerator name="USP_METHOD_SCAN" value="4" />
      <enumerator name="USP_METHOD_LISTED" value="5" />
    </enum-decl>
    <enum-decl name="usp_output_form" id="4b65158f">
      <underlying-type type-id="9cac1fee" />
      <enumerator name="USP_AS_TEXT" value="0" />
      <enumerator name="USP_AS_COLOURED_TEXT" value="1" />
      <enumerator name="USP_AS_JSON" value="2" />
      <enumerator name="USP_AS_HTML" value="3" />
    </enum-decl>
    <class-decl name="usp_crash" size-in-bits="192" is-struct="yes" visibility="default" id="aa14f9ff">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="reason" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="address" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="thread" type-id="246c2bf8" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_frame" size-in-bits="192" is-struct="yes" visibility="default" id="99620891">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="pc" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="sp" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="method" type-id="b026b7d0" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="160">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_guest_state" size-in-bits="448" is-struct="yes" visibility="default" id="e60264aa">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="memory" type-id="93b5c41c" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="calls" type-id="a6798dcc" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="call_count" type-id="b59d7dce" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="go_sp" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="320">
        <var-decl name="go_g" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="384">
        <var-decl name="memory_base" type-id="9c313c2d" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_memory" size-in-bits="320" is-struct="yes" visibility="default" id="e5706777">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="window_address" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="window" type-id="eaa32e2f" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="window_size" type-id="b59d7dce" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="read" type-id="4d623d46" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="context" type-id="eaa32e2f" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_overview" is-struct="yes" is-declaration-only="yes" id="fd8a4037" />
    <class-decl name="usp_registers" size-in-bits="2688" is-struct="yes" visibility="default" id="9132f7aa">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="cpu" type-id="f2da92a9" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="reserved" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="valid" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="values" type-id="0f39c8a0" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_snapshot" is-struct="yes" is-declaration-only="yes" id="5f4445a0" />
    <class-decl name="usp_snapshot_thread" size-in-bits="256" is-struct="yes" visibility="default" id="29e31049">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="id" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="name" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="registers" type-id="cfd93929" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="memory" type-id="93b5c41c" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_stacks" is-struct="yes" is-declaration-only="yes" id="bb5894bd" />
    <class-decl name="usp_symbol" size-in-bits="384" is-struct="yes" visibility="default" id="8da4bab0">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="function" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="file" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="compile_unit" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="function_offset" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="line" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="288">
        <var-decl name="column" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="320">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_walk" size-in-bits="512" is-struct="yes" visibility="default" id="94f61c85">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="frame_stride" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="space" type-id="a9c45d20" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="registers" type-id="cfd93929" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="memory" type-id="93b5c41c" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="frames" type-id="20a8dba9" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="320">
        <var-decl name="frame_capacity" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="352">
        <var-decl name="frame_count" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="384">
        <var-decl name="end" type-id="669877ca" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="416">
        <var-decl name="reserved" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="448">
        <var-decl name="frame_registers" type-id="60fb7408" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="usp_crash" type-id="aa14f9ff" id="fd80aff8" />
    <typedef-decl name="usp_end" type-id="fcb8f6ee" id="669877ca" />
    <typedef-decl name="usp_frame" type-id="99620891" id="b53f5ec6" />
    <typedef-decl name="usp_guest_state" type-id="e60264aa" id="d2e727f9" />
    <typedef-decl name="usp_memory" type-id="e5706777" id="707c6a4e" />
    <typedef-decl name="usp_method" type-id="878c78dc" id="b026b7d0" />
    <typedef-decl name="usp_output_form" type-id="4b65158f" id="babb93cb" />
    <typedef-decl name="usp_overview" type-id="fd8a4037" id="d103f43a" />
    <typedef-decl name="usp_registers" type-id="9132f7aa" id="8ac947e9" />
    <typedef-decl name="usp_snapshot" type-id="5f4445a0" id="34f1b42d" />
    <typedef-decl name="usp_snapshot_thread" type-id="29e31049" id="3d6579f2" />
    <typedef-decl name="usp_stacks" type-id="bb5894bd" id="afb8b304" />
    <typedef-decl name="usp_symbol" type-id="8da4bab0" id="51944f71" />
    <typedef-decl name="usp_walk" type-id="94f61c85" id="5fae33b0" />
    <array-type-def dimensions="1" type-id="9c313c2d" size-in-bits="2560" id="0f39c8a0">
      <subrange length="40" type-id="f0981eeb" id="8f80b239" />
    </array-type-def>
    <pointer-type-def type-id="92e65754" size-in-bits="64" id="4d623d46" />
    <pointer-type-def type-id="80f4b756" size-in-bits="64" id="7d3cd834" />
    <qualified-type-def type-id="8f92235e" const="yes" id="b9930aae" />
    <pointer-type-def type-id="b9930aae" size-in-bits="64" id="a6798dcc" />
    <qualified-type-def type-id="d2e727f9" const="yes" id="61b648c9" />
    <pointer-type-def type-id="61b648c9" size-in-bits="64" id="b4f4bd59" />
    <qualified-type-def type-id="707c6a4e" const="yes" id="04352cde" />
    <pointer-type-def type-id="04352cde" size-in-bits="64" id="93b5c41c" />
    <qualified-type-def type-id="d103f43a" const="yes" id="2d1a560a" />
    <pointer-type-def type-id="2d1a560a" size-in-bits="64" id="20759460" />
    <qualified-type-def type-id="8ac947e9" const="yes" id="ddb07ff9" />
    <pointer-type-def type-id="ddb07ff9" size-in-bits="64" id="cfd93929" />
    <qualified-type-def type-id="34f1b42d" const="yes" id="049d6dbd" />
    <pointer-type-def type-id="049d6dbd" size-in-bits="64" id="dad384b5" />
    <qualified-type-def type-id="3d6579f2" const="yes" id="ec4c7f02" />
    <pointer-type-def type-id="ec4c7f02" size-in-bits="64" id="246c2bf8" />
    <qualified-type-def type-id="afb8b304" const="yes" id="e4179cf4" />
    <pointer-type-def type-id="e4179cf4" size-in-bits="64" id="ef2bf17a" />
    <qualified-type-def type-id="51944f71" const="yes" id="e03ed8c1" />
    <pointer-type-def type-id="e03ed8c1" size-in-bits="64" id="edef79f1" />
    <pointer-type-def type-id="b53f5ec6" size-in-bits="64" id="20a8dba9" />
    <pointer-type-def type-id="8ac947e9" size-in-bits="64" id="60fb7408" />
    <function-decl name="usp_stacks_write" mangled-name="usp_stacks_write" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_stacks_write@@UNSPOOL_0.1">
      <parameter type-id="ef2bf17a" name="stacks" />
      <parameter type-id="babb93cb" name="form" />
      <parameter type-id="822cd80b" name="out" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_overview_write" mangled-name="usp_overview_write" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_overview_write@@UNSPOOL_0.1">
      <parameter type-id="20759460" name="overview" />
      <parameter type-id="babb93cb" name="form" />
      <parameter type-id="822cd80b" name="out" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-type size-in-bits="64" id="92e65754">
      <parameter type-id="eaa32e2f" />
      <parameter type-id="9c313c2d" />
      <parameter type-id="eaa32e2f" />
      <parameter type-id="b59d7dce" />
      <return type-id="c894953d" />
    </function-type>
  </abi-instr>
  <abi-instr address-size="64" path="14-snapshot_dump.c" language="LANG_C11">
    <function-decl name="usp_snapshot_write_minidump" mangled-name="usp_snapshot_write_minidump" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_write_minidump@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <parameter type-id="822cd80b" name="out" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="15-trace_text.c" language="LANG_C11">
    <class-decl name="usp_trace" is-struct="yes" is-declaration-only="yes" id="c6980c85" />
    <class-decl name="usp_trace_frame" size-in-bits="640" is-struct="yes" visibility="default" id="8b133a7f">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="function" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="file" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="line" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="160">
        <var-decl name="column" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="language" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="module_path" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="320">
        <var-decl name="module_offset" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="384">
        <var-decl name="frame" type-id="b41abc74" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="448">
        <var-decl name="frame_index" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="512">
        <var-decl name="registers" type-id="cfd93929" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="576">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="usp_trace_frame" type-id="8b133a7f" id="a9567768" />
    <qualified-type-def type-id="b53f5ec6" const="yes" id="00eeea16" />
    <pointer-type-def type-id="00eeea16" size-in-bits="64" id="b41abc74" />
    <qualified-type-def type-id="7dbd84ce" const="yes" id="96f1627e" />
    <pointer-type-def type-id="96f1627e" size-in-bits="64" id="f1fdca3c" />
    <function-decl name="usp_trace_text" mangled-name="usp_trace_text" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_text@@UNSPOOL_0.1">
      <parameter type-id="f1fdca3c" name="trace" />
      <parameter type-id="7d3cd834" name="text" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="16-walk.c" language="LANG_C11">
    <pointer-type-def type-id="eaa32e2f" size-in-bits="64" id="63e171df" />
    <function-decl name="usp_backtrace" mangled-name="usp_backtrace" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_backtrace@@UNSPOOL_0.1">
      <parameter type-id="63e171df" name="frames" />
      <parameter type-id="95e97e5e" name="capacity" />
      <return type-id="95e97e5e" />
    </function-decl>
    <function-decl name="usp_capture" mangled-name="usp_capture" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_capture@@UNSPOOL_0.1">
      <parameter type-id="eaa32e2f" name="context" />
      <parameter type-id="20a8dba9" name="frames" />
      <parameter type-id="b59d7dce" name="frame_stride" />
      <parameter type-id="b59d7dce" name="capacity" />
      <parameter type-id="448a93e1" name="end" />
      <return type-id="b59d7dce" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="17-capture.c" language="LANG_C11">
    <pointer-type-def type-id="34f1b42d" size-in-bits="64" id="d09e4e16" />
    <pointer-type-def type-id="d09e4e16" size-in-bits="64" id="a5352874" />
    <function-decl name="usp_snapshot_capture" mangled-name="usp_snapshot_capture" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_capture@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="8f92235e" name="pid" />
      <parameter type-id="a5352874" name="snapshot" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="18-open.c" language="LANG_C11">
    <function-decl name="usp_snapshot_open" mangled-name="usp_snapshot_open" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_open@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="80f4b756" name="path" />
      <parameter type-id="a5352874" name="snapshot" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="19-public_stacks.c" language="LANG_C11">
    <class-decl name="usp_stacks_options" size-in-bits="128" is-struct="yes" visibility="default" id="d52886a8">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="max_written_frames" type-id="9c313c2d" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="usp_stacks_options" type-id="d52886a8" id="5787d3d9" />
    <qualified-type-def type-id="5787d3d9" const="yes" id="37ecf049" />
    <pointer-type-def type-id="37ecf049" size-in-bits="64" id="6cfe6bd9" />
    <pointer-type-def type-id="afb8b304" size-in-bits="64" id="6013c1ed" />
    <pointer-type-def type-id="6013c1ed" size-in-bits="64" id="061a0c45" />
    <function-decl name="usp_stacks_create" mangled-name="usp_stacks_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_stacks_create@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <parameter type-id="6cfe6bd9" name="options" />
      <parameter type-id="061a0c45" name="stacks" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_stacks_destroy" mangled-name="usp_stacks_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_stacks_destroy@@UNSPOOL_0.1">
      <parameter type-id="6013c1ed" name="stacks" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_stacks_cause" mangled-name="usp_stacks_cause" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_stacks_cause@@UNSPOOL_0.1">
      <parameter type-id="ef2bf17a" name="stacks" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_stacks_signature" mangled-name="usp_stacks_signature" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_stacks_signature@@UNSPOOL_0.1">
      <parameter type-id="ef2bf17a" name="stacks" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_stacks_warning" mangled-name="usp_stacks_warning" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_stacks_warning@@UNSPOOL_0.1">
      <parameter type-id="ef2bf17a" name="stacks" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_stacks_trace" mangled-name="usp_stacks_trace" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_stacks_trace@@UNSPOOL_0.1">
      <parameter type-id="ef2bf17a" name="stacks" />
      <parameter type-id="b59d7dce" name="index" />
      <parameter type-id="06ddc2cd" name="trace" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="20-walk.c" language="LANG_C11">
    <class-decl name="usp_language_call" size-in-bits="320" is-struct="yes" visibility="default" id="8fa2b403">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="language" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="function" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="file" type-id="80f4b756" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="line" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="224">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="frame_index" type-id="9c313c2d" visibility="default" />
      </data-member>
    </class-decl>
    <class-decl name="usp_walker" is-struct="yes" is-declaration-only="yes" id="0e74e696" />
    <class-decl name="usp_walker_counters" size-in-bits="576" is-struct="yes" visibility="default" id="366e7a5a">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="reserved" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="64">
        <var-decl name="hits" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="128">
        <var-decl name="empty_misses" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="192">
        <var-decl name="full_misses" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="256">
        <var-decl name="common_rules" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="320">
        <var-decl name="module_hits" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="384">
        <var-decl name="module_misses" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="448">
        <var-decl name="general_steps" type-id="9c313c2d" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="512">
        <var-decl name="full_walks" type-id="9c313c2d" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="usp_language_call" type-id="8fa2b403" id="a321720c" />
    <typedef-decl name="usp_language_visitor" type-id="b8138dad" id="7c6adea6" />
    <typedef-decl name="usp_walker" type-id="0e74e696" id="36d0a807" />
    <typedef-decl name="usp_walker_counters" type-id="366e7a5a" id="3869e5fd" />
    <qualified-type-def type-id="a321720c" const="yes" id="17d04e7c" />
    <pointer-type-def type-id="17d04e7c" size-in-bits="64" id="d2eb5162" />
    <pointer-type-def type-id="7c6adea6" size-in-bits="64" id="f6e1bf93" />
    <pointer-type-def type-id="5fae33b0" size-in-bits="64" id="ee61eaa5" />
    <pointer-type-def type-id="36d0a807" size-in-bits="64" id="c96ee4fc" />
    <pointer-type-def type-id="3869e5fd" size-in-bits="64" id="65a3cdb8" />
    <function-decl name="usp_snapshot_walk" mangled-name="usp_snapshot_walk" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_walk@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <parameter type-id="b59d7dce" name="index" />
      <parameter type-id="c96ee4fc" name="walker" />
      <parameter type-id="ee61eaa5" name="walk" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_snapshot_walk_mixed" mangled-name="usp_snapshot_walk_mixed" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_walk_mixed@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <parameter type-id="b59d7dce" name="index" />
      <parameter type-id="c96ee4fc" name="walker" />
      <parameter type-id="ee61eaa5" name="walk" />
      <parameter type-id="f6e1bf93" name="visit" />
      <parameter type-id="eaa32e2f" name="context" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-type size-in-bits="64" id="b8138dad">
      <parameter type-id="eaa32e2f" />
      <parameter type-id="d2eb5162" />
      <return type-id="48b5725f" />
    </function-type>
  </abi-instr>
  <abi-instr address-size="64" path="21-snapshot.c" language="LANG_C11">
    <qualified-type-def type-id="fd80aff8" const="yes" id="c77c1ae8" />
    <pointer-type-def type-id="c77c1ae8" size-in-bits="64" id="ca5e1f66" />
    <function-decl name="usp_snapshot_destroy" mangled-name="usp_snapshot_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_destroy@@UNSPOOL_0.1">
      <parameter type-id="d09e4e16" name="snapshot" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_snapshot_os" mangled-name="usp_snapshot_os" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_os@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <return type-id="8c5261b7" />
    </function-decl>
    <function-decl name="usp_snapshot_cpu" mangled-name="usp_snapshot_cpu" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_cpu@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <return type-id="f2da92a9" />
    </function-decl>
    <function-decl name="usp_snapshot_pid" mangled-name="usp_snapshot_pid" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_pid@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <return type-id="9c313c2d" />
    </function-decl>
    <function-decl name="usp_snapshot_time" mangled-name="usp_snapshot_time" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_time@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <return type-id="9c313c2d" />
    </function-decl>
    <function-decl name="usp_snapshot_annotation_at" mangled-name="usp_snapshot_annotation_at" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_annotation_at@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <parameter type-id="b59d7dce" name="index" />
      <parameter type-id="7d3cd834" name="value" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_snapshot_module_at" mangled-name="usp_snapshot_module_at" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_module_at@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <parameter type-id="b59d7dce" name="index" />
      <parameter type-id="5d6479ae" name="load_address" />
      <parameter type-id="5d6479ae" name="size" />
      <return type-id="638b4f3a" />
    </function-decl>
    <function-decl name="usp_snapshot_address_space" mangled-name="usp_snapshot_address_space" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_address_space@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <return type-id="a9c45d20" />
    </function-decl>
    <function-decl name="usp_snapshot_thread_at" mangled-name="usp_snapshot_thread_at" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_thread_at@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="246c2bf8" />
    </function-decl>
    <function-decl name="usp_snapshot_crash" mangled-name="usp_snapshot_crash" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_crash@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <return type-id="ca5e1f66" />
    </function-decl>
    <function-decl name="usp_snapshot_warning" mangled-name="usp_snapshot_warning" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_snapshot_warning@@UNSPOOL_0.1">
      <parameter type-id="dad384b5" name="snapshot" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="80f4b756" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="22-guest_unwinder.c" language="LANG_C11">
    <class-decl name="usp_guest_unwinder" is-struct="yes" is-declaration-only="yes" id="4013db33" />
    <class-decl name="usp_symbolizer_options" size-in-bits="64" is-struct="yes" visibility="default" id="8ca3a18d">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="usp_guest_unwinder" type-id="4013db33" id="bd57e09a" />
    <typedef-decl name="usp_symbolizer" type-id="f2a31130" id="1ae4ecc1" />
    <typedef-decl name="usp_symbolizer_options" type-id="8ca3a18d" id="cb6c6514" />
    <pointer-type-def type-id="a6798dcc" size-in-bits="64" id="f75a6112" />
    <qualified-type-def type-id="bd57e09a" const="yes" id="dc1559ca" />
    <pointer-type-def type-id="dc1559ca" size-in-bits="64" id="559c7ba0" />
    <qualified-type-def type-id="cb6c6514" const="yes" id="65eb5e24" />
    <pointer-type-def type-id="65eb5e24" size-in-bits="64" id="7f85100a" />
    <pointer-type-def type-id="b59d7dce" size-in-bits="64" id="78c01427" />
    <pointer-type-def type-id="669877ca" size-in-bits="64" id="448a93e1" />
    <pointer-type-def type-id="bd57e09a" size-in-bits="64" id="258c98c3" />
    <pointer-type-def type-id="258c98c3" size-in-bits="64" id="0554b6cb" />
    <pointer-type-def type-id="1ae4ecc1" size-in-bits="64" id="184ecf96" />
    <class-decl name="usp_symbolizer" is-struct="yes" is-declaration-only="yes" id="f2a31130" />
    <function-decl name="usp_guest_unwinder_create" mangled-name="usp_guest_unwinder_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_guest_unwinder_create@@UNSPOOL_0.1">
      <parameter type-id="638b4f3a" name="module" />
      <parameter type-id="7f85100a" name="options" />
      <parameter type-id="0554b6cb" name="unwinder" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_guest_unwinder_destroy" mangled-name="usp_guest_unwinder_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_guest_unwinder_destroy@@UNSPOOL_0.1">
      <parameter type-id="258c98c3" name="unwinder" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_guest_unwinder_unknown_runtime" mangled-name="usp_guest_unwinder_unknown_runtime" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_guest_unwinder_unknown_runtime@@UNSPOOL_0.1">
      <parameter type-id="559c7ba0" name="unwinder" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_guest_unwinder_walk" mangled-name="usp_guest_unwinder_walk" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_guest_unwinder_walk@@UNSPOOL_0.1">
      <parameter type-id="258c98c3" name="unwinder" />
      <parameter type-id="b4f4bd59" name="state" />
      <parameter type-id="f75a6112" name="sites" />
      <parameter type-id="78c01427" name="count" />
      <parameter type-id="448a93e1" name="end" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_guest_unwinder_lookup" mangled-name="usp_guest_unwinder_lookup" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_guest_unwinder_lookup@@UNSPOOL_0.1">
      <parameter type-id="258c98c3" name="unwinder" />
      <parameter type-id="8f92235e" name="site" />
      <parameter type-id="78c01427" name="count" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_guest_unwinder_result" mangled-name="usp_guest_unwinder_result" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_guest_unwinder_result@@UNSPOOL_0.1">
      <parameter type-id="559c7ba0" name="unwinder" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="edef79f1" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="23-problems.c" language="LANG_C11">
    <function-decl name="usp_module_problem_at" mangled-name="usp_module_problem_at" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_module_problem_at@@UNSPOOL_0.1">
      <parameter type-id="638b4f3a" name="module" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="610ae631" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="24-trace.c" language="LANG_C11">
    <qualified-type-def type-id="a9567768" const="yes" id="761600d8" />
    <pointer-type-def type-id="761600d8" size-in-bits="64" id="d6a37cf6" />
    <function-decl name="usp_trace_destroy" mangled-name="usp_trace_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_destroy@@UNSPOOL_0.1">
      <parameter type-id="35ef6635" name="trace" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_trace_frame_count" mangled-name="usp_trace_frame_count" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_frame_count@@UNSPOOL_0.1">
      <parameter type-id="f1fdca3c" name="trace" />
      <return type-id="b59d7dce" />
    </function-decl>
    <function-decl name="usp_trace_frame_at" mangled-name="usp_trace_frame_at" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_frame_at@@UNSPOOL_0.1">
      <parameter type-id="f1fdca3c" name="trace" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="d6a37cf6" />
    </function-decl>
    <function-decl name="usp_trace_end_reason" mangled-name="usp_trace_end_reason" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_end_reason@@UNSPOOL_0.1">
      <parameter type-id="f1fdca3c" name="trace" />
      <return type-id="669877ca" />
    </function-decl>
    <function-decl name="usp_trace_warning" mangled-name="usp_trace_warning" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_trace_warning@@UNSPOOL_0.1">
      <parameter type-id="f1fdca3c" name="trace" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="80f4b756" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="25-symbolizer.c" language="LANG_C11">
    <class-decl name="usp_symbolizer" is-struct="yes" is-declaration-only="yes" id="f2a31130" />
    <qualified-type-def type-id="9c313c2d" const="yes" id="c3b7ba7d" />
    <pointer-type-def type-id="c3b7ba7d" size-in-bits="64" id="713a56f5" />
    <qualified-type-def type-id="1ae4ecc1" const="yes" id="fa4e4751" />
    <pointer-type-def type-id="fa4e4751" size-in-bits="64" id="843a86a1" />
    <pointer-type-def type-id="184ecf96" size-in-bits="64" id="001104f4" />
    <function-decl name="usp_symbolizer_create" mangled-name="usp_symbolizer_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_symbolizer_create@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="7f85100a" name="options" />
      <parameter type-id="001104f4" name="symbolizer" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_symbolizer_destroy" mangled-name="usp_symbolizer_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_symbolizer_destroy@@UNSPOOL_0.1">
      <parameter type-id="184ecf96" name="symbolizer" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_symbolizer_lookup" mangled-name="usp_symbolizer_lookup" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_symbolizer_lookup@@UNSPOOL_0.1">
      <parameter type-id="184ecf96" name="symbolizer" />
      <parameter type-id="638b4f3a" name="module" />
      <parameter type-id="9c313c2d" name="offset" />
      <parameter type-id="78c01427" name="count" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_symbolizer_result" mangled-name="usp_symbolizer_result" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_symbolizer_result@@UNSPOOL_0.1">
      <parameter type-id="843a86a1" name="symbolizer" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="edef79f1" />
    </function-decl>
    <function-decl name="usp_symbolizer_lookup_batch" mangled-name="usp_symbolizer_lookup_batch" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_symbolizer_lookup_batch@@UNSPOOL_0.1">
      <parameter type-id="184ecf96" name="symbolizer" />
      <parameter type-id="638b4f3a" name="module" />
      <parameter type-id="713a56f5" name="offsets" />
      <parameter type-id="b59d7dce" name="count" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_symbolizer_batch_result" mangled-name="usp_symbolizer_batch_result" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_symbolizer_batch_result@@UNSPOOL_0.1">
      <parameter type-id="843a86a1" name="symbolizer" />
      <parameter type-id="b59d7dce" name="index" />
      <parameter type-id="b59d7dce" name="call" />
      <return type-id="edef79f1" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="26-public_overview.c" language="LANG_C11">
    <pointer-type-def type-id="d103f43a" size-in-bits="64" id="4d4f822f" />
    <pointer-type-def type-id="4d4f822f" size-in-bits="64" id="b929addf" />
    <function-decl name="usp_overview_create" mangled-name="usp_overview_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_overview_create@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="13956559" name="paths" />
      <parameter type-id="b59d7dce" name="count" />
      <parameter type-id="b929addf" name="overview" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_overview_destroy" mangled-name="usp_overview_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_overview_destroy@@UNSPOOL_0.1">
      <parameter type-id="4d4f822f" name="overview" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_overview_signature" mangled-name="usp_overview_signature" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_overview_signature@@UNSPOOL_0.1">
      <parameter type-id="20759460" name="overview" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_overview_input" mangled-name="usp_overview_input" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_overview_input@@UNSPOOL_0.1">
      <parameter type-id="20759460" name="overview" />
      <parameter type-id="b59d7dce" name="group" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_overview_warning" mangled-name="usp_overview_warning" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_overview_warning@@UNSPOOL_0.1">
      <parameter type-id="20759460" name="overview" />
      <parameter type-id="b59d7dce" name="index" />
      <return type-id="80f4b756" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="27-walk.c" language="LANG_C11">
    <function-decl name="usp_walker_walk_batch" mangled-name="usp_walker_walk_batch" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_walker_walk_batch@@UNSPOOL_0.1">
      <parameter type-id="c96ee4fc" name="walker" />
      <parameter type-id="ee61eaa5" name="walks" />
      <parameter type-id="b59d7dce" name="count" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_walker_walk" mangled-name="usp_walker_walk" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_walker_walk@@UNSPOOL_0.1">
      <parameter type-id="c96ee4fc" name="walker" />
      <parameter type-id="ee61eaa5" name="walk" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
  <abi-instr address-size="64" path="28-walker.c" language="LANG_C11">
    <class-decl name="usp_walker_options" size-in-bits="64" is-struct="yes" visibility="default" id="1e917d0f">
      <data-member access="public" layout-offset-in-bits="0">
        <var-decl name="size" type-id="8f92235e" visibility="default" />
      </data-member>
      <data-member access="public" layout-offset-in-bits="32">
        <var-decl name="flags" type-id="8f92235e" visibility="default" />
      </data-member>
    </class-decl>
    <typedef-decl name="usp_walker_options" type-id="1e917d0f" id="c46a70d6" />
    <qualified-type-def type-id="36d0a807" const="yes" id="87d02017" />
    <pointer-type-def type-id="87d02017" size-in-bits="64" id="09a2c007" />
    <qualified-type-def type-id="c46a70d6" const="yes" id="378417e6" />
    <pointer-type-def type-id="378417e6" size-in-bits="64" id="30f17624" />
    <pointer-type-def type-id="c96ee4fc" size-in-bits="64" id="ef923ce2" />
    <function-decl name="usp_method_name" mangled-name="usp_method_name" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_method_name@@UNSPOOL_0.1">
      <parameter type-id="b026b7d0" name="method" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_end_name" mangled-name="usp_end_name" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_end_name@@UNSPOOL_0.1">
      <parameter type-id="669877ca" name="end" />
      <return type-id="80f4b756" />
    </function-decl>
    <function-decl name="usp_walker_create" mangled-name="usp_walker_create" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_walker_create@@UNSPOOL_0.1">
      <parameter type-id="a6891caf" name="context" />
      <parameter type-id="30f17624" name="options" />
      <parameter type-id="ef923ce2" name="walker" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
    <function-decl name="usp_walker_destroy" mangled-name="usp_walker_destroy" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_walker_destroy@@UNSPOOL_0.1">
      <parameter type-id="c96ee4fc" name="walker" />
      <return type-id="48b5725f" />
    </function-decl>
    <function-decl name="usp_walker_get_counters" mangled-name="usp_walker_get_counters" visibility="default" binding="global" size-in-bits="64" elf-symbol-id="usp_walker_get_counters@@UNSPOOL_0.1">
      <parameter type-id="09a2c007" name="walker" />
      <parameter type-id="65a3cdb8" name="counters" />
      <parameter type-id="92220520" name="err" />
      <return type-id="17e2e28f" />
    </function-decl>
  </abi-instr>
</abi-corpus>
