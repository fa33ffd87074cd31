// Starts Swagger UI, without its on-line validator.

/** @type {any} */ (window).SwaggerUIBundle({
  url: "openapi.json",
  dom_id: "#reference",
  validatorUrl: null,
  deepLinking: true,
  // It would send each file field that was left alone as an empty text.
  requestInterceptor(request) {
    const fields = request.body instanceof FormData ? [...request.body] : [];
    for (const [name, value] of fields) if (value === "") request.body.delete(name);
    return request;
  },
});
