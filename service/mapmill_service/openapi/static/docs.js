SwaggerUIBundle({
  dom_id: "#docs",
  spec: JSON.parse(document.getElementById("document").textContent),
  deepLinking: true,
  tryItOutEnabled: true,
  // The default sends the document to an outside validator.
  validatorUrl: null,
});
