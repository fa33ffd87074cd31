// Starts Swagger UI, without its on-line validator.

SwaggerUIBundle({ url: "openapi.json", dom_id: "#reference", validatorUrl: null, deepLinking: true });
