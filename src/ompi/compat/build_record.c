/* What the host's headers said when this build was compiled. */
#include <ompi_config.h>

#include "ompi/compat/build.h"

#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/group/group.h>
#include <ompi/mca/osc/osc.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/message/message.h>
#include <ompi/request/request.h>
#include <ompi/win/win.h>
#include <opal/class/opal_free_list.h>
#include <opal/datatype/opal_convertor.h>
#include <opal/mca/base/mca_base_var.h>
#include <opal/util/proc.h>

#include "ferry_build.h"

#ifndef OPAL_ENABLE_FT_MPI
#define OPAL_ENABLE_FT_MPI 0
#endif

#define QUOTED(text) #text
#define NUMBER(macro) QUOTED(macro)
#define RELEASE                                                                                    \
    NUMBER(OMPI_MAJOR_VERSION) "." NUMBER(OMPI_MINOR_VERSION) "." NUMBER(OMPI_RELEASE_VERSION)
#define CLASS(type) #type, sizeof(type)

/* Not ompi_proc_t: it ends in a slot for each of the host's components, which ferry never reads. */
static const ferry_class_size_t classes[] = {
    {CLASS(opal_object_t)},        {CLASS(opal_list_t)},         {CLASS(opal_free_list_t)},
    {CLASS(opal_pointer_array_t)}, {CLASS(opal_proc_t)},         {CLASS(opal_datatype_t)},
    {CLASS(opal_convertor_t)},     {CLASS(mca_base_var_t)},      {CLASS(ompi_datatype_t)},
    {CLASS(ompi_group_t)},         {CLASS(ompi_communicator_t)}, {CLASS(ompi_request_t)},
    {CLASS(ompi_message_t)},       {CLASS(ompi_win_t)}};

const ferry_build_t ferry_build_v1 = {.host = {.version = RELEASE OMPI_GREEK_VERSION,
                                               .debug = OPAL_ENABLE_DEBUG,
                                               .cuda = OPAL_CUDA_SUPPORT,
                                               .fault_tolerance = OPAL_ENABLE_FT_MPI,
                                               .max_object_name = OPAL_MAX_OBJECT_NAME},
                                      .classes = classes,
                                      .class_count = FERRY_COUNT(classes),
                                      .pml_component_size = sizeof(mca_pml_base_component_t),
                                      .osc_component_size = sizeof(ompi_osc_base_component_t),
                                      .host_prefix = FERRY_HOST_PREFIX,
                                      .options_for_any_host = FERRY_OPTIONS_FOR_ANY_HOST,
                                      .options_for_this_host = FERRY_OPTIONS_FOR_THIS_HOST};
